/* hvd run: starts a program with the preload, and with settings given as flags. */
#include "src/cli/command.h"
#include "src/config/values.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "libhvd_preload.so"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as a shell has them */

static const struct option options[] = {{"codec", required_argument, NULL, 0},
                                        {"algorithm", required_argument, NULL, 0},
                                        {"report", optional_argument, NULL, 0},
                                        {"observe", optional_argument, NULL, 0},
                                        {"audit", required_argument, NULL, 0},
                                        {HELP_OPTION},
                                        {0}};

/* Sets the HVD_ variable that is named like the option. Without a value, it is turned on. */
static bool set_variable(const char *option, const char *value)
{
    char name[32];
    snprintf(name, sizeof name, "HVD_%s", option);
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    if (setenv(name, value ? value : "on", 1) == 0)
        return true;
    perror("hvd: cannot set the environment");
    return false;
}

/* A bad value is reported now, and not at the program's first large call hours later. */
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

static int run_program(int argc, char **argv)
{
    for (const struct option *given; (given = command_next_option(&command_run, argc, argv));)
        if (!set_variable(given->name, optarg))
            return EXIT_FAILURE;
    int status = check_settings();
    if (status != EXIT_SUCCESS)
        return status;
    char **program = argv + optind;
    if (!*program)
        usage_error(&command_run, "no program to run");

    char preload[PATH_MAX];
    if (!find_preload(preload) || !add_preload(preload))
        return EXIT_FAILURE;
    execvp(*program, program);
    int why = errno;
    fprintf(stderr, "hvd: cannot run '%s': %s\n", *program, strerror(why));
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
    .options = options,
    .takes_operands = true,
    .run = run_program,
};
