#include "src/tuner/lines.h"

#include "src/base/error.h"
#include "src/config/words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *text_trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

static hvd_status read_line(FILE *from, char *line, size_t longest)
{
    size_t length = 0;
    bool in_comment = false;
    int letter = 0;
    while ((letter = getc_unlocked(from)) != EOF && letter != '\n' && letter != '\r') {
        in_comment |= letter == '#';
        if (letter == '\0')
            return FAIL(HVD_ERR_FILE, "this is not plain text; save it as UTF-8, not UTF-16");
        if (in_comment)
            continue;
        /* Text from a web page or a word processor has no-break spaces, which look like any. */
        if (letter == 0xa0 && length > 0 && line[length - 1] == '\xc2') {
            line[length - 1] = ' ';
            continue;
        }
        if (length == longest)
            return FAIL(HVD_ERR_FILE, "the line is too long: it has over %zu bytes", longest);
        line[length++] = (char)letter;
    }
    line[length] = '\0';
    if (letter == '\r' && (letter = getc_unlocked(from)) != '\n' && letter != EOF)
        ungetc(letter, from);
    return HVD_OK;
}

static hvd_status read_all(FILE *from, const char *path, char *line, size_t longest,
                           line_taker *take, void *argument)
{
    for (size_t number = 1; !feof(from); number++) {
        hvd_status status = read_line(from, line, longest);
        if (ferror(from))
            return FAIL(HVD_ERR_FILE, "cannot read %.300s: %s", path, strerror(errno));
        size_t mark = strlen(BYTE_ORDER_MARK);
        if (status == HVD_OK) {
            char *text = text_trim(line + (strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? mark : 0));
            status = *text ? take(argument, text) : HVD_OK;
        }
        if (status != HVD_OK)
            return FAIL(HVD_ERR_FILE, "%.200s:%zu: %s", path, number, hvd_last_error());
    }
    return HVD_OK;
}

hvd_status lines_read(FILE *from, const char *path, size_t longest, line_taker *take,
                      void *argument)
{
    char *line = calloc(longest + 1, 1);
    if (!line)
        return FAIL(HVD_ERR_MEMORY, "no memory to read %.300s", path);
    hvd_status status = read_all(from, path, line, longest, take, argument);
    free(line);
    return status;
}
