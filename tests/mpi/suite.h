/* The suite under mpirun: how a case is declared, and how it passes or fails.
 *
 * Every rank runs every selected case, and a case fails if a check fails on any rank. A failed
 * check does not end its case, so that the ranks stay in step. */
#ifndef TESTS_MPI_SUITE_H
#define TESTS_MPI_SUITE_H

#include <hvd.h>
#include <stdbool.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

typedef struct test_case {
    const char *name;
    void (*run)(void);
    bool starts_mpi;
    struct test_case *next;
} test_case;

void case_register(test_case *added);

#define DECLARE_CASE(group, name, starts_mpi)                                             \
    static void group##_##name(void);                                                     \
    __attribute__((constructor)) static void register_##group##_##name(void)              \
    {                                                                                     \
        static test_case declared = {#group "." #name, group##_##name, starts_mpi, NULL}; \
        case_register(&declared);                                                         \
    }                                                                                     \
    static void group##_##name(void)

/* Runs with MPI started and Halved not; see library.h. */
#define CASE(group, name) DECLARE_CASE(group, name, false)
/* Runs before MPI is started, so it needs a launch of its own. */
#define CASE_BEFORE_MPI(group, name) DECLARE_CASE(group, name, true)

/* A count that --scale shrinks, for slow devices. */
size_t scaled(size_t count);

/* Says what the checks that follow are about, for their failure messages. */
__attribute__((format(printf, 1, 2))) void check_context(const char *format, ...);
__attribute__((format(printf, 3, 4))) void check_failed(const char *file, int line,
                                                        const char *format, ...);
void check_status(const char *file, int line, hvd_status got, hvd_status wanted);
void check_text(const char *file, int line, const char *text, const char *wanted, bool whole);

#define CHECK_THAT(condition, ...) \
    ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define CHECK_STATUS(call, wanted) check_status(__FILE__, __LINE__, call, wanted)
#define CHECK_OK(call) CHECK_STATUS(call, HVD_OK)
#define CHECK_TEXT(text, wanted) check_text(__FILE__, __LINE__, text, wanted, true)
#define CHECK_CONTAINS(text, part) check_text(__FILE__, __LINE__, text, part, false)

/* All ranks call this alike, and then return from the case. */
void case_skip(const char *reason);

/* A line in the launch's log, from rank 0. */
__attribute__((format(printf, 1, 2))) void case_note(const char *format, ...);

/* For main.c: this rank's failures since the last call. */
int check_take_failures(void);

#endif
