/* Runs the chosen cases, and reports them in TAP from rank 0.
 *
 *     mpirun -np 3 suite [--thread LEVEL] [--scale FACTOR] [--seconds LIMIT] [--except CASES]...
 *                        [--linger] CASES...
 *
 * CASES is a group or a glob of full names: `exact`, `codecs.zeros`, `edges.*nan*`. With none,
 * it lists the cases. --linger pauses ahead of MPI_Finalize. */
#include "tests/mpi/capture.h"
#include "tests/mpi/library.h"
#include "tests/mpi/suite.h"
#include "tests/mpi/world.h"

#include <fnmatch.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    int thread_level;
    double scale;
    unsigned seconds; /* for each case */
    const char *except[32];
    size_t except_count;
    bool lingers;
} flags = {.thread_level = MPI_THREAD_SINGLE, .scale = 1, .seconds = 120};

static test_case *cases, **cases_end = &cases;
static int report; /* the real stdout; a case has its own, which must stay empty */
static const char *skip_reason;
static char overdue[128];

void case_register(test_case *added)
{
    *cases_end = added;
    cases_end = &added->next;
}

void case_skip(const char *reason)
{
    skip_reason = reason;
}

void case_note(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (world.rank == 0)
        dprintf(report, "# %s\n", text);
}

size_t scaled(size_t count)
{
    return (size_t)((double)count * flags.scale);
}

static _Noreturn void refuse(const char *what, const char *given)
{
    fprintf(stderr, "suite: %s '%s'\n", what, given);
    exit(2);
}

static int thread_level_named(const char *name)
{
    static const char *const names[] = {"single", "funneled", "serialized", "multiple"};
    static const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                 MPI_THREAD_MULTIPLE};
    for (size_t i = 0; i < LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0)
            return levels[i];
    refuse("no thread level", name);
}

static void parse_flags(int argc, char **argv)
{
    static const struct option known[] = {
        {"thread", required_argument, NULL, 't'},  {"scale", required_argument, NULL, 'f'},
        {"seconds", required_argument, NULL, 's'}, {"except", required_argument, NULL, 'x'},
        {"linger", no_argument, NULL, 'l'},        {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (flag == 't')
            flags.thread_level = thread_level_named(optarg);
        else if (flag == 'f')
            flags.scale = strtod(optarg, NULL);
        else if (flag == 's')
            flags.seconds = (unsigned)strtoul(optarg, NULL, 10);
        else if (flag == 'l')
            flags.lingers = true;
        else if (flag == 'x' && flags.except_count < LENGTH(flags.except))
            flags.except[flags.except_count++] = optarg;
        else
            refuse("cannot take", argv[optind - 1]);
    }
}

static bool matches(const char *pattern, const test_case *candidate)
{
    size_t length = strlen(pattern);
    return fnmatch(pattern, candidate->name, 0) == 0 ||
           (strncmp(pattern, candidate->name, length) == 0 && candidate->name[length] == '.');
}

static bool excepted(const test_case *candidate)
{
    for (size_t i = 0; i < flags.except_count; i++)
        if (matches(flags.except[i], candidate))
            return true;
    return false;
}

static void give_up(int signal_number)
{
    (void)signal_number;
    _exit(write(STDERR_FILENO, overdue, strlen(overdue)) < 0 ? 4 : 3);
}

static void start_clock_for(const char *name)
{
    snprintf(overdue, sizeof overdue, "%s ran out of time\n", name);
    alarm(flags.seconds);
}

static bool mpi_is_running(void)
{
    int started, finalized;
    MPI_Initialized(&started);
    MPI_Finalized(&finalized);
    return started && !finalized;
}

static bool passes(const test_case *chosen)
{
    static int number;
    if (chosen->starts_mpi && number > 0)
        refuse("a launch of its own is needed for", chosen->name);
    start_clock_for(chosen->name);
    if (!chosen->starts_mpi && number == 0) {
        int provided;
        MPI_Init_thread(NULL, NULL, flags.thread_level, &provided);
        world_use(MPI_COMM_WORLD);
    }

    capture output;
    capture_begin(&output, stdout);
    skip_reason = NULL;
    double began = mpi_is_running() ? MPI_Wtime() : 0;
    chosen->run();
    stop();
    check_context("stdout");
    CHECK_TEXT(capture_end(&output), "");

    long failures = check_take_failures();
    if (mpi_is_running()) {
        world_use(MPI_COMM_WORLD);
        failures = world_sum(failures);
        if (began > 0)
            case_note("%.2f s", MPI_Wtime() - began);
    }
    number++;
    if (world.rank == 0 && skip_reason && !failures)
        dprintf(report, "ok %d # SKIP %s: %s\n", number, chosen->name, skip_reason);
    else if (world.rank == 0)
        dprintf(report, "%s %d - %s\n", failures ? "not ok" : "ok", number, chosen->name);
    return !failures;
}

/* Over TCP, MPICH 4.0 hangs in MPI_Finalize if one rank starts to disconnect while another is still
 * in an earlier call. */
static void linger(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    sleep(1);
}

int main(int argc, char **argv)
{
    parse_flags(argc, argv);
    for (const test_case *each = cases; each && optind == argc; each = each->next)
        puts(each->name);
    report = dup(STDOUT_FILENO);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);

    bool all_passed = true;
    for (int i = optind; i < argc; i++) {
        bool found = false;
        for (const test_case *each = cases; each; each = each->next) {
            found |= matches(argv[i], each);
            if (matches(argv[i], each) && !excepted(each))
                all_passed &= passes(each);
        }
        if (!found)
            refuse("no case matches", argv[i]);
    }
    start_clock_for("MPI_Finalize");
    if (mpi_is_running() && flags.lingers)
        linger();
    if (mpi_is_running())
        MPI_Finalize();
    return all_passed ? 0 : 1;
}
