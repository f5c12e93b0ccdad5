/* hvd run: starts a program with the preload, and with settings given as flags. */
#include "src/cli/command.h"
#include "src/config/values.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "libhvd_preload.so"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as a shell has them */

typedef struct flag {
    const char *name, *setting;
    const char *alone; /* its value without "=VALUE"; if NULL, that is the next argument */
} flag;

static const flag flags[] = {
    {"--codec", "HVD_CODEC", NULL},   {"--algorithm", "HVD_ALGORITHM", NULL},
    {"--report", "HVD_REPORT", "on"}, {"--observe", "HVD_OBSERVE", "on"},
    {"--audit", "HVD_AUDIT", NULL},   {0},
};

/* Puts the flag at `*next` into the environment, and moves past it. */
static int take_flag(char ***next)
{
    const char *argument = *(*next)++;
    size_t length = strcspn(argument, "=");
    const flag *f = flags;
    while (f->name && (strlen(f->name) != length || strncmp(f->name, argument, length) != 0))
        f++;
    if (!f->name)
        return usage_error(&command_run, "unknown option", argument);
    const char *value = argument[length] ? argument + length + 1 : f->alone;
    if (!value && **next && strncmp(**next, "--", 2) != 0)
        value = *(*next)++;
    if (!value || !*value)
        return usage_error(&command_run, "no value for", f->name);
    if (setenv(f->setting, value, 1) == 0)
        return EXIT_SUCCESS;
    perror("hvd: cannot set the environment");
    return EXIT_FAILURE;
}

/* Now, rather than at the program's first large call, which may be hours away. */
static int check_settings(void)
{
    settings read;
    const char *problem = settings_read(0, &read) == HVD_OK ? NULL : hvd_last_error();
    if (!problem && read.observe.count && (read.codec.codec || read.audit))
        problem = "--observe changes no result, so it goes with neither a codec nor --audit; "
                  "name the codecs to try as --observe=q8,q4";
    if (!problem && settings_check_stateless(&read.codec) != HVD_OK)
        problem = hvd_last_error();
    settings_free(&read);
    if (problem)
        fprintf(stderr, "hvd: %s\n", problem);
    return problem ? EXIT_USAGE : EXIT_SUCCESS;
}

/* The command is in BUILD/bin, or installed in LIBDIR/hvd with a link to it in BINDIR. */
static bool find_preload(char found[PATH_MAX])
{
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) {
        perror("hvd: cannot tell where this command is, from /proc/self/exe");
        return false;
    }
    *strrchr(folder, '/') = '\0';
    static const char *const places[] = {"../" PRELOAD, "../lib/" PRELOAD};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%s/%s", folder, places[i]);
        if (realpath(path, found))
            return true;
    }
    fprintf(stderr, "hvd: " PRELOAD " is in neither %s/.. nor %s/../lib\n", folder, folder);
    return false;
}

/* Ours goes last, since a sanitizer's runtime insists on being first. */
static bool add_preload(const char *path)
{
    if (strpbrk(path, " :")) {
        fprintf(stderr, "hvd: LD_PRELOAD cannot name '%s', which has a space or a colon\n", path);
        return false;
    }
    const char *before = getenv("LD_PRELOAD");
    before = before ? before : "";
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", before, *before ? ":" : "", path) < 0)
        list = NULL;
    bool added = list && setenv("LD_PRELOAD", list, 1) == 0;
    if (!added)
        perror("hvd: cannot set LD_PRELOAD");
    free(list);
    return added;
}

static int run_program(int count, char **arguments)
{
    char **next = arguments, **end = arguments + count;
    int status = EXIT_SUCCESS;
    while (status == EXIT_SUCCESS && next < end && **next == '-') {
        if (strcmp(*next, "--") == 0) {
            next++;
            break;
        }
        if (asks_for_help(*next))
            return fputs(command_run.help, stdout) < 0;
        status = take_flag(&next);
    }
    if (status == EXIT_SUCCESS)
        status = check_settings();
    if (status != EXIT_SUCCESS)
        return status;
    if (next == end)
        return usage_error(&command_run, "no program to", "run");

    char preload[PATH_MAX];
    if (!find_preload(preload) || !add_preload(preload))
        return EXIT_FAILURE;
    execvp(*next, next);
    int why = errno;
    fprintf(stderr, "hvd: cannot run '%s': %s\n", *next, strerror(why));
    return why == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const command command_run = {
    .name = "run",
    .summary = "run an unchanged MPI program with its allreduces in Halved",
    .help = "Usage: mpirun ... hvd run [OPTION...] [--] PROGRAM [ARG...]\n"
            "Runs PROGRAM with " PRELOAD " preloaded. Sums are exact unless a codec is named.\n"
            "\n"
            "  --codec C          permit this codec for float sums, as in q8 or bf16\n"
            "  --algorithm A      auto, ring, tree, direct or two-level\n"
            "  --report[=FILE]    at exit, list the calls on stderr or in FILE\n"
            "  --observe[=LIST]   change no result; report what each codec in LIST would do\n"
            "  --audit N          repeat every Nth coded call in MPI; report error and time saved\n"
            "\n"
            "Each option sets the HVD_ variable of its name: see 'hvd info --settings'.\n",
    .run = run_program,
    .wraps = true,
};
