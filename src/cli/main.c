/* The hvd command: finds the subcommand, and runs it. */
#include "src/cli/command.h"

#include <hvd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const command *const commands[] = {&command_run, &command_plan, &command_serve,
                                          &command_info, NULL};

static void print_help(FILE *file)
{
    fputs("Usage: hvd COMMAND [OPTION...]\n"
          "Tools for Halved, the compressed allreduce library.\n\n",
          file);
    for (const command *const *each = commands; *each; each++)
        fprintf(file, "  %-12s%s\n", (*each)->name, (*each)->summary);
    fputs("\n"
          "  --help      show this text, or after a command its own\n"
          "  --version   show the version\n",
          file);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *first = argv[1];
    for (const command *const *each = commands; *each; each++)
        if (strcmp(first, (*each)->name) == 0)
            return flush_output((*each)->run(argc - 1, argv + 1));
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0)
        print_help(stdout);
    else if (strcmp(first, "--version") == 0)
        puts("hvd " HVD_VERSION);
    else
        usage_error(NULL, "unknown %s '%s'", first[0] == '-' ? "option" : "command", first);
    return flush_output(EXIT_SUCCESS);
}
