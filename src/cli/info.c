/* hvd info: what a job started in the same way would find. */
#include <hwloc.h> /* first: its parameters are named like our types */

#include "src/cli/codec_list.h"
#include "src/cli/command.h"
#include "src/config/values.h"
#include "src/device/device.h"
#include "src/device/nccl_comm.h"
#include "src/net/bootstrap.h"
#include "src/net/library.h"
#include "src/topo/hardware.h"
#include "src/topo/topology.h"

#include <stdlib.h>
#include <string.h>

enum { CELL = 72 };
enum { RANK, HOST, NODE, CORES, CPUS, NUMA, NIC, GPU, SIMD, COLUMNS };

/* A line of the table of ranks. */
typedef struct row {
    char cells[COLUMNS][CELL];
} row;

static const row heading = {
    {"rank", "host", "node", "cores", "CPUs", "NUMA", "NIC", "GPU", "SIMD"}};

static row describe_this_rank(const settings *loaded, topology *found)
{
    gpu_list gpus;
    gpu_list_fill(&gpus);
    int gpu = topology_nearest_gpu(found, gpus.bus_ids, gpus.count);
    surroundings near = hardware_surroundings(found->hardware, gpu < 0 ? NULL : gpus.bus_ids[gpu]);

    char host[NET_TEXT] = "";
    net_host_name(host);

    row mine = {0};
    snprintf(mine.cells[RANK], CELL, "%d", found->layout.rank);
    snprintf(mine.cells[HOST], CELL, "%.*s", CELL - 1, host);
    snprintf(mine.cells[NODE], CELL, "%d", found->layout.node);
    if (near.cores > 0)
        snprintf(mine.cells[CORES], CELL, "%d%s", near.cores, found->crowded ? " (crowded)" : "");
    snprintf(mine.cells[CPUS], CELL, "%s", near.cpus);
    snprintf(mine.cells[NUMA], CELL, "%s", near.numa);
    snprintf(mine.cells[NIC], CELL, "%s", near.nic);
    if (gpu >= 0)
        snprintf(mine.cells[GPU], CELL, "%d (%s)", gpu, gpus.bus_ids[gpu]);
    snprintf(mine.cells[SIMD], CELL, "%s", lane_set_name(loaded->simd));
    return mine;
}

static void print_build(void)
{
    char mpi[NET_TEXT];
    net_version(mpi);

    printf("Halved %s\n  MPI    %s\n  hwloc  %s\n  SIMD  ", HVD_VERSION, mpi, HWLOC_VERSION);
    EACH_HOST_LANE_SET (each)
        printf(" %s", lane_set_name(each));
    printf("\n  GPU    %s", device_support());
    if (nccl_version() > 0)
        printf(", NCCL %d.%d", nccl_version() / 10000, nccl_version() / 100 % 100);
    else if (device_check_built() == HVD_OK)
        printf(", no NCCL");
    printf("\n");
}

static void widen(int *width, const char *text)
{
    if ((int)strlen(text) > *width)
        *width = (int)strlen(text);
}

/* `rows` starts with the heading. */
static void print_ranks(const layout *l, const row *rows)
{
    int widths[COLUMNS] = {0};
    for (int i = 0; i <= l->size; i++)
        for (int column = 0; column < COLUMNS - 1; column++)
            widen(&widths[column], rows[i].cells[column]);

    printf("\n%d rank%s on %d node%s\n", l->size, l->size == 1 ? "" : "s", l->nodes,
           l->nodes == 1 ? "" : "s");
    for (int i = 0; i <= l->size; i++) {
        for (int column = 0; column < COLUMNS; column++) {
            const char *cell = rows[i].cells[column];
            printf("  %-*s", widths[column], *cell ? cell : "-");
        }
        putchar('\n');
    }
}

static void print_settings(const settings *loaded)
{
    int names = 0, values = 0;
    for (int i = 0; i < SETTINGS; i++) {
        widen(&names, setting_table[i].name);
        widen(&values, loaded->values[i].canonical);
    }
    puts("\nSettings on rank 0");
    for (int i = 0; i < SETTINGS; i++) {
        const setting_value *value = &loaded->values[i];
        printf("  %-*s  %-*s  ", names, setting_table[i].name, values, value->canonical);
        if (value->rank == BY_DEFAULT)
            puts("default");
        else
            printf("environment of rank %d%s\n", value->rank,
                   value->borrowed ? ", as HOROVOD_" : "");
    }
}

static hvd_status report(net_comm comm, const settings *loaded, topology *found)
{
    bool prints = found->layout.rank == 0;
    row mine = describe_this_rank(loaded, found);
    row *rows = calloc(prints ? (size_t)found->layout.size + 1 : 1, sizeof *rows);
    hvd_status status =
        fail_together(comm, rows ? HVD_OK : FAIL(HVD_ERR_MEMORY, "no memory for the report"));
    if (status == HVD_OK)
        status = net_gather(comm, &mine, sizeof mine, rows + 1);
    if (status == HVD_OK && prints && rows) {
        rows[0] = heading;
        print_build();
        print_ranks(&found->layout, rows);
        print_settings(loaded);
    }
    free(rows);
    return status;
}

static hvd_status survey(net_comm comm)
{
    settings loaded;
    topology found;
    TRY(settings_load(comm, &loaded));
    hvd_status status = topology_discover(comm, loaded.node_map, &found);
    if (status == HVD_OK)
        status = report(comm, &loaded, &found);
    topology_free(&found);
    settings_free(&loaded);
    return status;
}

static const struct option options[] = {
    {"settings", no_argument, NULL, 's'}, {"codecs", no_argument, NULL, 'c'}, {HELP_OPTION}, {0}};

static int run_info(int argc, char **argv)
{
    bool lists_settings = false, lists_codecs = false;
    for (const struct option *given; (given = command_next_option(&command_info, argc, argv));) {
        lists_settings |= given->val == 's';
        lists_codecs |= given->val == 'c';
    }
    if (lists_settings)
        setting_table_write(stdout);
    if (lists_codecs)
        codec_list_print();
    if (lists_settings || lists_codecs)
        return EXIT_SUCCESS;

    if (net_start(false) != HVD_OK) {
        fputs("hvd: MPI would not start\n", stderr);
        return EXIT_FAILURE;
    }
    hvd_status status = survey(net_world());
    if (status != HVD_OK && net_world().rank == 0)
        fprintf(stderr, "hvd: %s\n", hvd_last_error());
    net_finalize();
    return status == HVD_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command command_info = {
    .name = "info",
    .summary = "show the build, where each rank runs, and the settings in force",
    .help = "Usage: [mpirun ...] hvd info [--codecs] [--settings]\n"
            "Shows the build's features; each rank's host, node, cores, NUMA domain and nearest\n"
            "NIC and GPU; and the settings in force. Start it as you would start your job.\n"
            "\"crowded\" means that a machine's ranks outnumber the CPUs that they may use.\n"
            "\n"
            "  --codecs    only list the codecs and their parameters; needs no MPI\n"
            "  --settings  only describe every setting, as a Markdown table; needs no MPI\n",
    .options = options,
    .run = run_info,
};
