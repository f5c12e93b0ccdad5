/* The subcommands of `hvd`, a file each. main.c lists them. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

enum { EXIT_USAGE = 2 };

typedef struct command {
    const char *name;
    const char *summary; /* a line of `hvd --help` */
    const char *help;    /* all of `hvd NAME --help` */
    /* Takes the arguments after the name, and returns the exit status. */
    int (*run)(int count, char **arguments);
} command;

extern const command command_info;

/* Says what is wrong with `argument` and where help is, and returns EXIT_USAGE. `of` may be NULL.
 */
int usage_error(const command *of, const char *problem, const char *argument);

#endif
