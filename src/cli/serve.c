/* hvd serve: a summation server, as a program. */
#include "src/cli/command.h"

#include <hvd.h>
#include <stdio.h>
#include <stdlib.h>

static const struct option options[] = {{HELP_OPTION}, {0}};

static int run_serve(int argc, char **argv)
{
    command_next_option(&command_serve, argc, argv); /* its only option is --help, which exits */
    if (hvd_serve() == HVD_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "hvd: %s\n", hvd_last_error());
    return EXIT_FAILURE;
}

const command command_serve = {
    .name = "serve",
    .summary = "lend a spare machine's link to a job's allreduces",
    .help = "Usage: mpirun -np N PROGRAM : -np K hvd serve\n"
            "Makes these ranks summation servers until PROGRAM calls hvd_shutdown. PROGRAM sees N\n"
            "ranks through hvd.h. It must not use MPI_COMM_WORLD itself, which has all N + K.\n",
    .options = options,
    .run = run_serve,
};
