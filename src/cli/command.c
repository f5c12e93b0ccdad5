#include "src/cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void usage_error(const command *of, const char *format, ...)
{
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    fprintf(stderr, "hvd: %s; try 'hvd %s%s--help'\n", problem, of ? of->name : "", of ? " " : "");
    exit(EXIT_USAGE);
}

int flush_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("hvd: cannot write the output");
    return EXIT_FAILURE;
}

const struct option *command_next_option(const command *of, int argc, char **argv)
{
    const char *word = argv[optind];
    int index = 0;
    /* "+" stops at the first operand, and ":" leaves the messages to this function. */
    int code = getopt_long(argc, argv, "+:h", of->options, &index);
    if (code == -1) {
        if (optind < argc && !of->takes_operands)
            usage_error(of, "unknown argument '%s'", argv[optind]);
        return NULL;
    }
    if (code == 'h') {
        fputs(of->help, stdout);
        exit(flush_output(EXIT_SUCCESS));
    }
    if (code == ':')
        usage_error(of, "no value for '%s'", word);

    /* An abbreviation is refused, because a new option could change what it means in a script. */
    const struct option *found = &of->options[index];
    if (code == '?' || strcspn(word + 2, "=") != strlen(found->name))
        usage_error(of, "unknown option '%s'", word);
    bool took_next_option = optarg && !strchr(word, '=') && strncmp(optarg, "--", 2) == 0;
    if (took_next_option || (optarg && !*optarg))
        usage_error(of, "no value for '--%s'", found->name);
    return found;
}
