#include "flags.h"

#include "fail.h"
#include "launcher.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FLAGS = 48, FIRST_LONG_CODE = 256 };

static int code_of(const flag *flags, int index)
{
    return flags[index].letter ? flags[index].letter : FIRST_LONG_CODE + index;
}

static void print_help(const char *purpose, const flag *flags)
{
    printf("usage: %s [flags]\n%s\n\n", program_invocation_short_name, purpose);
    for (const flag *each = flags; each->name; each++) {
        char form[80];
        snprintf(form, sizeof form, "--%s %s", each->name, each->value ? each->value : "");
        if (each->letter)
            printf("  -%c, %-34s %s\n", each->letter, form, each->help);
        else
            printf("      %-34s %s\n", form, each->help);
    }
}

/* `word` is the last argument that getopt finished, which an unknown letter need not be in. */
static void refuse(int code, const char *word)
{
    if (code == ':')
        fail("%s needs a value", word);
    if (optopt > 0 && optopt < FIRST_LONG_CODE)
        fail("unknown flag -%c; see --help", optopt);
    fail("unknown flag %s; see --help", word);
}

void parse_flags(int argc, char **argv, const char *purpose, const flag *flags)
{
    struct option options[MAX_FLAGS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_FLAGS + 3] = ":h";
    char *end = letters + strlen(letters);
    int count = 0;
    for (; count < MAX_FLAGS && flags[count].name; count++) {
        const flag *each = &flags[count];
        options[count + 1] = (struct option){
            each->name, each->value ? required_argument : no_argument, NULL, code_of(flags, count)};
        if (each->letter)
            *end++ = each->letter;
        if (each->letter && each->value)
            *end++ = ':';
    }

    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        if (code == 'h') {
            if (launcher_rank() == 0)
                print_help(purpose, flags);
            exit(EXIT_SUCCESS);
        }
        if (code == ':' || code == '?')
            refuse(code, argv[optind - 1]);
        for (int i = 0; i < count; i++)
            if (code == code_of(flags, i))
                flags[i].parse(&flags[i], optarg);
    }
    if (optind < argc)
        fail("unexpected argument '%s'; see --help", argv[optind]);
}

void parse_switch(const flag *self, const char *text)
{
    (void)text;
    *(bool *)self->target = true;
}

void parse_int(const flag *self, const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end != text && !*end && number >= self->min && number <= self->max)
        *(int *)self->target = (int)number;
    else if (self->min == self->max)
        fail("--%s can only be %d, not '%s': %s", self->name, self->min, text, self->help);
    else
        fail("--%s takes a whole number from %d to %d, not '%s' (%s)", self->name, self->min,
             self->max, text, self->help);
}

double read_decimal(const char *text, const char **end)
{
    char number[64], *stop;
    snprintf(number, sizeof number, "%s", text);
    char *exponent = number + strspn(number, " +-.0123456789");
    if (tolower((unsigned char)*exponent) == 'd')
        *exponent = 'e';
    double value = strtod(number, &stop);
    *end = text + (stop - number);
    return value;
}

void parse_bytes(const flag *self, const char *text)
{
    static const char prefixes[] = "KMGT";
    const char *unit;
    double bytes = read_decimal(text, &unit);
    bool has_number = unit != text;
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        bytes *= (double)(1ULL << 10 * (prefix - prefixes + 1));
        unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
    }
    if (!has_number || (*unit && strcasecmp(unit, "B") != 0) || !(bytes >= 0 && bytes <= 0x1p50))
        fail("--%s takes a size such as 8, 64K, 32M or 1G, not '%s'", self->name, text);
    *(size_t *)self->target = (size_t)bytes;
}

void parse_text(const flag *self, const char *text)
{
    *(const char **)self->target = text;
}

void parse_choice(const flag *self, const char *text)
{
    const char *choice = self->value;
    for (int position = 0; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(text) && strncasecmp(choice, text, length) == 0) {
            *(int *)self->target = position;
            return;
        }
        choice += length + (choice[length] == '|');
    }
    fail("--%s takes %s, not '%s'", self->name, self->value, text);
}

void parse_list(const flag *self, const char *text)
{
    list_append(self->target, text);
}

static size_t item_length(const char *text)
{
    size_t length = strcspn(text, ",");
    while (text[length] == ',') {
        size_t next = strcspn(text + length + 1, ",");
        /* No name starts with a digit, so "abs:0,001" is one item, which Halved will explain. */
        bool in_number = isdigit((unsigned char)text[length + 1]);
        /* A colon ahead of the sign opens an item of its own, as in "q:nmse=1e-3". */
        if (!in_number && text[length + 1 + strcspn(text + length + 1, ",:=")] != '=')
            break;
        length += 1 + next;
    }
    return length;
}

void list_append(list *to, const char *text)
{
    for (const char *item = text;; item++) {
        item += strspn(item, " ");
        size_t length = item_length(item);
        if (length == 0 || length >= ITEM_CAPACITY)
            fail("the list '%s' has an empty or overlong item", text);
        if (to->count == LIST_CAPACITY)
            fail("a list may have at most %d items", LIST_CAPACITY);
        snprintf(to->items[to->count++], ITEM_CAPACITY, "%.*s", (int)length, item);
        item += length;
        if (!*item)
            return;
    }
}
