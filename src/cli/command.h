/* The subcommands of `hvd`, a file each. main.c lists them. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <stdbool.h>

enum { EXIT_USAGE = 2 };

typedef struct command {
    const char *name;
    const char *summary; /* a line of `hvd --help` */
    const char *help;    /* all of `hvd NAME --help` */
    /* Takes the arguments after the name, and returns the exit status. */
    int (*run)(int count, char **arguments);
    bool wraps; /* its arguments end with another program's, so it looks for --help itself */
} command;

extern const command command_info, command_plan, command_run, command_serve;

bool asks_for_help(const char *argument);

/* Says what is wrong with `argument` and where help is, and returns EXIT_USAGE. `of` may be NULL.
 */
int usage_error(const command *of, const char *problem, const char *argument);

#endif
