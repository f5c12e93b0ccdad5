#include "tests/sanitized/starve.h"

#define SITES_DECLARED_ONLY
#include "tests/mpi/trial.h"
#include "tests/sanitized/sites.h"

#include <execinfo.h>
#include <stdatomic.h>

enum { CALLERS = 6, MAX_PATHS = 1024 };

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern allocation_site *__start_sites[], *__stop_sites[];

static atomic_bool armed;
static atomic_long blocks;
static uint64_t paths[MAX_PATHS];
static int path_count;
static char latest[128];

void *block_taken(void *block)
{
    blocks += block != NULL;
    return block;
}

void *block_given(void *block)
{
    blocks -= block != NULL;
    return block;
}

long starve_blocks_held(void)
{
    return blocks;
}

static bool is_new_path(void)
{
    void *callers[CALLERS];
    uint64_t path = 0;
    for (int i = backtrace(callers, CALLERS); i-- > 0;)
        path = mix(path, (uintptr_t)callers[i]);
    for (int i = 0; i < path_count; i++)
        if (paths[i] == path)
            return false;
    CHECK(path_count < MAX_PATHS);
    paths[path_count++ % MAX_PATHS] = path;
    return true;
}

bool site_fails(allocation_site *here)
{
    if (!armed || !is_new_path())
        return false;
    snprintf(latest, sizeof latest, "%s:%d", here->file, here->line);
    here->has_failed = true;
    armed = false;
    errno = ENOMEM;
    return true;
}

void starve_afresh(void)
{
    path_count = 0;
}

void starve_next(void)
{
    *latest = '\0';
    armed = true;
}

const char *starve_end(void)
{
    armed = false;
    return *latest ? latest : NULL;
}

void starve_check_all_sites(void)
{
    for (allocation_site **each = __start_sites; each < __stop_sites; each++) {
        long ranks = world_sum((*each)->has_failed);
        if (ranks == 0)
            case_note("never reached: %s:%d", (*each)->file, (*each)->line);
        CHECK(ranks > 0);
    }
    case_note("%td sites", __stop_sites - __start_sites);
}
