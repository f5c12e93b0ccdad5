#include "src/cli/codec_list.h"

#include "compress/codec.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

static void print_usual(const hvd_parameter *p)
{
    if (p->kind == HVD_WORD) {
        const char *word = p->words;
        for (int i = 0; i < p->usual; i++)
            word += strcspn(word, "|") + 1;
        printf("%.*s", (int)strcspn(word, "|"), word);
    } else if (p->kind == HVD_LIST) {
        for (uint32_t left = (uint32_t)p->usual; left; left &= left - 1)
            printf("%d%s", __builtin_ctz(left), left & (left - 1) ? "/" : "");
    } else {
        printf("%.9g", p->usual);
    }
}

static void print_parameter(const hvd_parameter *p)
{
    static const char *const kinds[] = {
        [HVD_NUMBER] = "", [HVD_WHOLE_NUMBER] = "whole, ", [HVD_LIST] = "a list of "};
    printf("    %-12s%s\n%16s", p->key, p->help ? p->help : "", "");
    if (p->kind == HVD_WORD)
        printf("%s", p->words);
    else if (p->least == DBL_TRUE_MIN && p->most == DBL_MAX)
        printf("above 0");
    else
        printf("%s%.9g to %.9g", kinds[p->kind], p->least, p->most);
    printf("; %s ", p->required ? "required, such as" : "default");
    print_usual(p);
    putchar('\n');
}

static const char *state_note(const codec *c)
{
    const codec_extras *extras = extras_of(c);
    if (!codec_loses(c))
        return " (exact)";
    if (extras->own_momentum != 0)
        return " (feedback and momentum built in)";
    return c->feedback ? " (feedback by default)" : "";
}

void codec_list_print(void)
{
    puts("A codec is NAME[:VALUE][,KEY=VALUE...], where the first VALUE is for its first key.\n\n"
         "none            no coding (exact)");
    for (size_t i = 0; codec_at(i); i++) {
        const hvd_codec *c = codec_at(i);
        printf("%-16s%s%s\n", c->name, c->summary ? c->summary : "", state_note(c));
        for (int key = 0; key < HVD_MOST_PARAMETERS && c->parameters[key].key; key++)
            print_parameter(&c->parameters[key]);
    }
    puts("\nEvery codec that is not exact also takes these. Calls that use them need a name.\n"
         "    feedback    adds what a call leaves out to the next call\n"
         "                0|1; default 1 where noted, and for q1 to q3 in a call with a name\n"
         "    momentum    Nesterov's, applied before encoding\n"
         "                0 to 0.9999; default 0");
}
