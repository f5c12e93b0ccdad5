/* Wrote the other files in this folder, built against release 1.0.0. Never replace them.
 *
 *     HVD_NODE_MAP=0,0,1 HVD_SELECTIVE=0 mpirun -np 3 ./write */
#include <hvd.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 23, COLUMNS = 17, COUNT = ROWS * COLUMNS, STEPS = 3 };

static void require(int holds)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", hvd_last_error());
        exit(1);
    }
}

static void take_steps(const char *name, const char *codec, hvd_type type, hvd_process_set set)
{
    static uint64_t draw;
    for (int step = 0; step < STEPS; step++) {
        float narrow[COUNT];
        double wide[COUNT];
        for (int i = 0; i < COUNT; i++) {
            draw = (draw + (uint64_t)hvd_rank()) * 6364136223846793005U + 1442695040888963407U;
            narrow[i] = (float)(wide[i] = (double)(int64_t)draw / 0x1p63);
        }
        void *values = type == HVD_FLOAT64 ? (void *)wide : (void *)narrow;
        require(hvd_allreduce(values, values, COUNT, type, HVD_SUM,
                              HVD_OPTIONS(.name = name, .codec = codec, .process_set = set,
                                          .shape = (size_t[]){ROWS, COLUMNS}, .dimensions = 2)) ==
                HVD_OK);
    }
}

static void export_to(const char *stem, const char *name)
{
    static char buffer[1 << 16];
    char path[64];
    size_t bytes = 0;
    require(hvd_state_export(buffer, sizeof buffer, &bytes, HVD_OPTIONS(.name = name)) == HVD_OK);
    snprintf(path, sizeof path, "%s.%d.export", stem, hvd_rank());
    FILE *file = fopen(path, "wb");
    require(file && fwrite(buffer, 1, bytes, file) == bytes && fclose(file) == 0);
}

int main(void)
{
    hvd_process_set set = 0;
    require(hvd_init() == HVD_OK && hvd_add_process_set((int[]){1, 2}, 2, &set) == HVD_OK);
    take_steps("residual", "q2", HVD_FLOAT32, 0);
    take_steps("float64", "onebit,momentum=0.9", HVD_FLOAT64, 0);
    take_steps("dgc", "dgc:0.1", HVD_FLOAT32, 0);
    take_steps("powersgd", "powersgd:2", HVD_FLOAT32, 0);
    take_steps("grandk", "grandk-mn:40", HVD_FLOAT32, 0);
    take_steps("rescaled", "topk:0.1,momentum=0.5", HVD_FLOAT32, 0);
    require(hvd_state_rescale(0.3, HVD_OPTIONS(.name = "rescaled")) == HVD_OK);
    take_steps("only uses", "q4", HVD_FLOAT32, 0);
    take_steps(NULL, "q4", HVD_FLOAT32, 0);
    if (hvd_process_set_rank(set) >= 0)
        take_steps("in a set", "q1", HVD_FLOAT32, set);

    require(hvd_state_save("all.state") == HVD_OK);
    export_to("all", NULL);
    export_to("powersgd", "powersgd");
    return hvd_shutdown();
}
