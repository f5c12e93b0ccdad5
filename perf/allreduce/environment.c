#include "environment.h"

#include "../common/fail.h"
#include "../common/job.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"

enum { LONGEST_VALUE = 128 };

/* Returns false if the variable is unset or blank on all ranks. */
static bool shared_value(const char *name, char value[LONGEST_VALUE])
{
    const char *mine = getenv(name);
    snprintf(value, LONGEST_VALUE, "%s", mine ? mine + strspn(mine, BLANKS) : "");
    int first = (int)over_job(*value ? job_rank() : INT_MAX, MPI_MIN);
    if (first == INT_MAX)
        return false;
    MPI_Bcast(value, LONGEST_VALUE, MPI_CHAR, first, MPI_COMM_WORLD);
    return true;
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, BLANKS)];
}

/* A base of 0 goes by the prefix: 0x, 0b, or 0 for octal. Returns -1 if it is no number. */
static long long read_whole(const char *text, int base)
{
    text += strspn(text, BLANKS);
    bool is_binary = base == 0 && strncasecmp(text, "0b", 2) == 0;
    const char *digits = is_binary ? text + 2 : text;
    char *end;
    long long number = strtoll(digits, &end, is_binary ? 2 : base);
    return isxdigit((unsigned char)*digits) && is_blank(end) ? number : -1;
}

/* Returns what follows either spelling of an operator, or NULL if the text starts with neither. */
static const char *after(const char *text, const char *word, char sign)
{
    if (*text == sign)
        return text + 1;
    return strncasecmp(text, word, strlen(word)) == 0 ? text + strlen(word) : NULL;
}

static long long group_by_formula(const char *text, int rank)
{
    static const struct {
        const char *word;
        char sign;
    } operators[] = {{"AND", '&'}, {"OR", '|'}, {"MOD", '%'}, {"DIV", '/'}};
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        char sign = operators[i].sign;
        const char *operand = after(text, operators[i].word, sign);
        long long number = operand ? read_whole(operand, 0) : -1;
        if (number >= 0 && (sign == '&' || sign == '|'))
            return sign == '&' ? rank & number : rank | number;
        if (number > 0)
            return sign == '%' ? rank % number : rank / number;
    }
    fail("NCCL_TESTS_SPLIT takes AND, OR, MOD or DIV and a number, as in \"MOD 8\", not '%s'",
         text);
}

static int read_group(void)
{
    char text[LONGEST_VALUE];
    if (shared_value("NCCL_TESTS_SPLIT_MASK", text)) {
        long long mask = read_whole(text, 16);
        if (mask < 0)
            fail("NCCL_TESTS_SPLIT_MASK takes a hexadecimal mask, such as 0x7, not '%s'", text);
        return (int)(job_rank() & mask);
    }
    bool splits = shared_value("NCCL_TESTS_SPLIT", text);
    return splits ? (int)(group_by_formula(text, job_rank()) & INT_MAX) : 0;
}

/* This one is each rank's own, since a wrapper script sets it to the rank's GPU. */
static int read_device(void)
{
    const char *text = getenv("NCCL_TESTS_DEVICE");
    if (!text || is_blank(text) || strcmp(text, "-1") == 0)
        return -1;
    long long device = read_whole(text, 10);
    if (device < 0 || device > INT_MAX)
        fail("NCCL_TESTS_DEVICE takes the number of a GPU, not '%s'", text);
    return (int)device;
}

static double read_min_bandwidth(void)
{
    char text[LONGEST_VALUE];
    if (!shared_value("NCCL_TESTS_MIN_BW", text))
        return -1;
    const char *end;
    double least = read_decimal(text, &end);
    if (end == text || !is_blank(end) || !isfinite(least) || (least < 0 && least != -1))
        fail("NCCL_TESTS_MIN_BW takes a number of GB/s, such as 2.5, not '%s'", text);
    return least;
}

environment environment_read(void)
{
    environment read = {.device = read_device()};
    read.group = read_group();
    read.min_bandwidth = read_min_bandwidth();
    return read;
}
