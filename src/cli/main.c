/* The hvd command: finds the subcommand, and runs it. */
#include "src/cli/command.h"

#include <hvd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const command *const commands[] = {&command_run, &command_plan, &command_serve,
                                          &command_info, NULL};

int usage_error(const command *of, const char *problem, const char *argument)
{
    fprintf(stderr, "hvd: %s '%s'; try 'hvd %s%s--help'\n", problem, argument, of ? of->name : "",
            of ? " " : "");
    return EXIT_USAGE;
}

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

bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int run_command(const command *chosen, int count, char **arguments)
{
    for (int i = 0; i < count && !chosen->wraps; i++) {
        if (asks_for_help(arguments[i])) {
            fputs(chosen->help, stdout);
            return EXIT_SUCCESS;
        }
    }
    return chosen->run(count, arguments);
}

static int run(const char *first, int count, char **rest)
{
    for (const command *const *each = commands; *each; each++)
        if (strcmp(first, (*each)->name) == 0)
            return run_command(*each, count, rest);
    if (asks_for_help(first) || strcmp(first, "help") == 0)
        print_help(stdout);
    else if (strcmp(first, "--version") == 0)
        puts("hvd " HVD_VERSION);
    else
        return usage_error(NULL, first[0] == '-' ? "unknown option" : "unknown command", first);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    int status = run(argv[1], argc - 2, argv + 2);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("hvd: cannot write the output");
        return EXIT_FAILURE;
    }
    return status;
}
