#include "launcher.h"

#include <stdlib.h>

/* Slurm comes last because mpirun may itself run inside one of its steps. */
static int first_set(const char *open_mpi, const char *mpich, const char *slurm, int otherwise)
{
    const char *names[] = {open_mpi, mpich, slurm};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return otherwise;
}

int launcher_rank(void)
{
    return first_set("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", 0);
}

int launcher_size(void)
{
    return first_set("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", 1);
}
