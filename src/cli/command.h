/* The subcommands of `hvd`, and how they read their options. Each has a file; main.c lists them. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <getopt.h>
#include <stdbool.h>

enum { EXIT_USAGE = 2 };

typedef struct command {
    const char *name;
    const char *summary;          /* a line of `hvd --help` */
    const char *help;             /* all of `hvd NAME --help` */
    const struct option *options; /* for getopt_long, with HELP_OPTION among them */
    bool takes_operands;          /* arguments may follow its options */
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
} command;

#define HELP_OPTION "help", no_argument, NULL, 'h'

extern const command command_info, command_plan, command_run, command_serve;

/* Returns the next option, with any value in `optarg`. After the last one it returns NULL, and
 * `optind` is the first operand. It exits after answering --help, or explaining a mistake. */
const struct option *command_next_option(const command *of, int argc, char **argv);

/* Says what is wrong and where help is, and exits with EXIT_USAGE. `of` may be NULL. */
__attribute__((noreturn, format(printf, 2, 3))) void usage_error(const command *of,
                                                                 const char *format, ...);

/* Returns `status`, or EXIT_FAILURE with a message if stdout could not be written. */
int flush_output(int status);

#endif
