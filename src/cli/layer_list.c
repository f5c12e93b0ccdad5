/* A line is read as names and shapes, with punctuation between them. A shape is bracketed, as in
 * (768, 3072), or plain, as in 768x3072 and 4096. Only bracketed ones may share a line, since 1,024
 * and 768 3072 could each be one tensor or two. Whatever else is on a line refuses it, so that a
 * model's printed summary, with its kernel sizes and totals, is never taken for a list. */
#include "src/cli/layer_list.h"

#include "src/base/error.h"
#include "src/config/words.h"
#include "src/tuner/lines.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define PUNCTUATION BLANKS ",;:=|\"'()[]{}"

enum { LONGEST_LINE = 16 << 20 }; /* Python prints a whole list on one */

typedef struct reader {
    tensor_taker *take;
    void *argument;
    int tensors;
} reader;

/* ---- Pieces of a line ---------------------------------------------------------------------- */

/* Each returns what follows its piece, or NULL if `at` is not at one. */

static const char *after_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

static const char *after_text(const char *at, const char *text)
{
    return strncmp(at, text, strlen(text)) == 0 ? at + strlen(text) : NULL;
}

/* Multiplies `values` by it. */
static const char *after_length(const char *at, double *values)
{
    if (!isdigit((unsigned char)*at))
        return NULL;
    double length = 0;
    for (; isdigit((unsigned char)*at); at++)
        length = 10 * length + (*at - '0');
    *values *= length;
    return at;
}

static const char *after_plain(const char *at, double *values)
{
    *values = 1;
    while ((at = after_length(at, values))) {
        const char *sign = after_blanks(at);
        const char *next = *sign && strchr("xX*", *sign) ? sign + 1 : after_text(sign, "×");
        if (!next)
            return strchr(PUNCTUATION, *at) ? at : NULL;
        at = after_blanks(next);
    }
    return NULL;
}

static const char *after_bracketed(const char *at, double *values)
{
    const char *inside = after_text(at, "torch.Size(");
    at = inside ? inside : at;
    if (*at != '(' && *at != '[')
        return NULL;
    char closer = *at == '(' ? ')' : ']';
    *values = 1;
    for (at = after_blanks(at + 1); *at != closer;) {
        /* A leading zero shows that the comma before it only grouped digits. */
        if ((*at == '0' && isdigit((unsigned char)at[1])) || !(at = after_length(at, values)))
            return NULL;
        at = after_blanks(at);
        if (*at != ',' && *at != closer)
            return NULL;
        at = after_blanks(at + (*at == ','));
    }
    return inside ? after_text(at + 1, ")") : at + 1;
}

/* It has a letter, and may have indexes, as layers[3].weight does. Linear(...) is none. */
static const char *after_name(const char *at)
{
    bool has_letter = false;
    for (;; at++) {
        size_t index = *at == '[' ? strspn(at + 1, DIGITS) : 0;
        if (index > 0 && at[1 + index] == ']')
            at += 1 + index;
        else if (strchr(PUNCTUATION, *at))
            return has_letter && *at != '(' ? at : NULL;
        has_letter |= isalpha((unsigned char)*at) || *at == '_' || (unsigned char)*at >= 0x80;
    }
}

/* ---- Lines --------------------------------------------------------------------------------- */

static hvd_status refuse(const char *line)
{
    return FAIL(HVD_ERR_FILE,
                "\"%.60s\" is neither a count of values, such as 4096, nor a shape, such as "
                "768x3072 or (768, 3072), with at most a name before it. To list a model's, use: "
                "for name, p in model.named_parameters(): print(name, p.shape)",
                line);
}

static hvd_status add(reader *r, const char *line, double values)
{
    if (values == 0)
        return FAIL(HVD_ERR_FILE,
                    "\"%.60s\" has a shape with no values; list the model before it is sharded",
                    line);
    if (!(values <= MAX_VALUES))
        return FAIL(HVD_ERR_FILE, "\"%.60s\" is a shape of over 2^48 values", line);
    if (r->tensors++ == MAX_TENSORS)
        return FAIL(HVD_ERR_FILE, "a model may have up to %d tensors", MAX_TENSORS);
    return r->take(r->argument, (size_t)values);
}

static bool names_total(const char *name, const char *end)
{
    size_t length = (size_t)(end - name);
    return length == strlen("total") && strncasecmp(name, "total", length) == 0;
}

static hvd_status read_pieces(reader *r, const char *line)
{
    enum { NOTHING, NAME, BRACKETED, PLAIN } last = NOTHING;
    bool has_tensor = false;
    double latest = 0, values = 0;
    for (const char *at = line, *end = NULL; *at; at = end) {
        if ((end = after_bracketed(at, &values))) {
            if (last == PLAIN)
                return refuse(line);
            TRY(add(r, line, latest = values));
            last = BRACKETED;
            has_tensor = true;
        } else if (strchr(PUNCTUATION, *at)) {
            end = at + 1;
        } else if ((end = after_plain(at, &values))) {
            if (last == BRACKETED && values == latest) /* its numel() */
                continue;
            if (has_tensor)
                return refuse(line);
            TRY(add(r, line, values));
            last = PLAIN;
            has_tensor = true;
        } else if (!(end = after_name(at)) || last == NAME) {
            return refuse(line);
        } else if (names_total(at, end)) {
            return FAIL(HVD_ERR_FILE, "\"%.60s\" would count the tensors twice; put # before it",
                        line);
        } else if (!has_tensor || !after_text(at, "torch.")) { /* or else it is a dtype */
            if (last == PLAIN)
                return refuse(line);
            last = NAME;
        }
    }
    return last == BRACKETED || last == PLAIN ? HVD_OK : refuse(line);
}

static hvd_status read_line(void *argument, char *line)
{
    /* A brace around a dictionary that has an entry a line, or a spreadsheet's empty row. */
    if (word_is(line, "{|}") || !line[strspn(line, BLANKS ",;")])
        return HVD_OK;
    return read_pieces(argument, line);
}

hvd_status layer_list_read(FILE *from, const char *path, tensor_taker *take, void *argument)
{
    reader r = {take, argument, 0};
    TRY(lines_read(from, path, LONGEST_LINE, read_line, &r));
    return r.tensors > 0 ? HVD_OK : FAIL(HVD_ERR_FILE, "%.300s lists no tensors", path);
}
