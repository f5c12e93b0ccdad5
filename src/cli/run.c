/* hvd run: starts a program with the preload, and with settings given as flags. */
#include "src/cli/command.h"
#include "src/config/values.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD "libhvd_preload.so"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as a shell has them */

static const struct option options[] = {{"codec", required_argument, NULL, 0},
                                        {"calls", required_argument, NULL, 0},
                                        {"threshold", required_argument, NULL, 0},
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

/* As execvp would find it. */
static bool is_program(const char *name)
{
    const char *searched = strchr(name, '/') ? NULL : getenv("PATH");
    for (const char *folders = searched ? searched : "";; folders++) {
        char path[PATH_MAX];
        struct stat about;
        int length = (int)strcspn(folders, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, folders, length ? "/" : "", name);
        if (stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0)
            return true;
        if (!*(folders += length))
            return false;
    }
}

/* Whether `word`, which follows an option that needs no value, is a value all the same. It is if
 * it is no program, and a program or another option comes next. */
static bool is_value(char **word)
{
    bool is_option = word[0] && word[0][0] == '-' && word[0][1];
    return word[0] && word[1] && !is_option && !is_program(word[0]) &&
           (strncmp(word[1], "--", 2) == 0 || is_program(word[1]));
}

/* After a slip in the name of a program, or if it lacks the right to be run, it could be taken
 * for the report's file, and be lost. */
static void check_replaceable(const char *path)
{
    char start[16] = "";
    struct stat about;
    FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return;
    bool is_empty = !fgets(start, sizeof start, file);
    fclose(file);
    if (!is_empty && strncmp(start, "Halved ", 7) != 0 && strncmp(start, "{\"halved\"", 9) != 0)
        usage_error(&command_run,
                    "'%s' is neither a program that can be run nor an earlier report; to replace "
                    "it, write --report=%s",
                    path, path);
}

static int run_program(int argc, char **argv)
{
    for (const struct option *given; (given = command_next_option(&command_run, argc, argv));) {
        const char *value = optarg;
        if (!value && is_value(argv + optind)) {
            value = argv[optind++];
            if (strcmp(given->name, "report") == 0)
                check_replaceable(value);
        }
        if (!set_variable(given->name, value))
            return EXIT_FAILURE;
    }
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
    if (program[1] &&
        (strcmp(program[-1], "--report") == 0 || strcmp(program[-1], "--observe") == 0))
        fprintf(stderr, "hvd: if that is the value of %s, then '%s' cannot be run\n", program[-1],
                program[1]);
    return why == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const command command_run = {
    .name = "run",
    .summary = "run an unchanged MPI program with its collectives in Halved",
    .help = "Usage: mpirun ... hvd run [OPTION...] [--] PROGRAM [ARG...]\n"
            "Runs PROGRAM with " PRELOAD " preloaded. Sums are exact unless a codec is named.\n"
            "\n"
            "  --codec C          permit this codec for float sums, as in q8 or bf16\n"
            "  --calls LIST       and for these calls too: alltoall, allgather, bcast, or all\n"
            "  --threshold SIZE   run it on every call from this size up, whatever the link\n"
            "  --algorithm A      auto, ring, tree, direct or two-level\n"
            "  --report[=FILE]    say whether Halved can help, and list the calls: on stderr, or\n"
            "                     in FILE, which may be -, end in .json, and hold %j or %r\n"
            "  --observe[=LIST]   change no result; report what each codec in LIST would do\n"
            "  --audit N          repeat every Nth coded call in MPI; report error and time saved\n"
            "\n"
            "Each option sets the HVD_ variable of its name: see 'hvd info --settings'.\n",
    .options = options,
    .takes_operands = true,
    .run = run_program,
};
