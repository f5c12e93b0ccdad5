#include "src/tuner/lines.h"

#include "src/base/error.h"
#include "src/config/words.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LINE_ROOM = 1024 };

char *text_trim(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

static hvd_status read_line(FILE *from, char line[LINE_ROOM])
{
    size_t length = 0;
    bool in_comment = false;
    int letter = 0;
    while ((letter = getc(from)) != EOF && letter != '\n' && letter != '\r') {
        in_comment |= letter == '#';
        if (letter == '\0')
            return FAIL(HVD_ERR_FILE, "this is not plain text; save it as UTF-8, not UTF-16");
        if (length + 1 == LINE_ROOM)
            return FAIL(HVD_ERR_FILE, "the line is too long");
        if (!in_comment)
            line[length++] = (char)letter;
    }
    line[length] = '\0';
    if (letter == '\r' && (letter = getc(from)) != '\n' && letter != EOF)
        ungetc(letter, from);
    return HVD_OK;
}

hvd_status lines_read(FILE *from, const char *path, hvd_status (*take)(void *argument, char *line),
                      void *argument)
{
    for (size_t number = 1; !feof(from); number++) {
        char line[LINE_ROOM] = "";
        hvd_status status = read_line(from, line);
        if (ferror(from))
            return FAIL(HVD_ERR_FILE, "cannot read %.300s: %s", path, strerror(errno));
        size_t mark = strlen(BYTE_ORDER_MARK);
        char *text = text_trim(line + (strncmp(line, BYTE_ORDER_MARK, mark) == 0 ? mark : 0));
        if (status == HVD_OK && *text)
            status = take(argument, text);
        if (status != HVD_OK)
            return FAIL(HVD_ERR_FILE, "%.200s:%zu: %s", path, number, hvd_last_error());
    }
    return HVD_OK;
}
