#include "src/base/rank_path.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Slurm's, PBS's, LSF's, Flux's or Grid Engine's. Outside a batch job, the process id. */
static int write_job_id(char *text, size_t room)
{
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID",
                                            "JOB_ID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *id = getenv(variables[i]);
        if (id && *id)
            return snprintf(text, room, "%s", id);
    }
    return snprintf(text, room, "%d", (int)getpid());
}

bool rank_path(const char *pattern, int rank, char own[PATH_MAX])
{
    int used = 0;
    *own = '\0';
    for (const char *at = pattern; *at && used < PATH_MAX; at++) {
        size_t room = (size_t)(PATH_MAX - used);
        if (*at != '%' || (at[1] != 'r' && at[1] != 'j'))
            used += snprintf(own + used, room, "%c", *at);
        else if (*++at == 'r')
            used += snprintf(own + used, room, "%d", rank);
        else
            used += write_job_id(own + used, room);
    }
    if (used >= PATH_MAX)
        *own = '\0'; /* which cannot be opened, where a name cut short could */
    return path_is_per_rank(pattern) || rank == 0;
}
