/* hvd plan --mesh: every mesh for a transformer, the fastest first, as text and as JSON. */
#include "src/cli/mesh_cost.h"
#include "src/cli/plan_report.h"
#include "src/tuner/limits.h"

enum { USUAL_HIDDEN = 4096, USUAL_TOKENS = 8192, USUAL_VALUE_BYTES = 2 };

static const char *const axis_names[MESH_AXES] = {
    [HVD_MESH_ROWS] = "rows", [HVD_MESH_COLUMNS] = "columns"};

typedef struct ranking {
    layer work;
    const char *codec;
    int count;
    mesh_cost meshes[MAX_MESHES];
} ranking;

/* Over a single column, which is tensor parallelism in one dimension. */
static double speed_up(const ranking *r, const mesh_cost *m)
{
    const mesh_cost *flat = r->meshes;
    while (flat->columns != 1)
        flat++;
    return flat->seconds / m->seconds;
}

static void print_axis(const ranking *r, const axis_cost *a)
{
    double bytes = (double)a->values * (double)r->work.value_bytes;
    printf(" | %5d %9s %9s%c", a->nodes, as_size(bytes).text,
           a->values ? as_time(a->seconds).text : "-", a->coded ? '*' : ' ');
}

static void print_text(const plan_site *site, const ranking *r)
{
    print_cluster(site);
    print_stragglers(site);
    printf("\nPredicted for the allreduces of one layer's forward pass: hidden size %zu, %zu "
           "tokens, %zu bytes a value\n\n",
           r->work.hidden, r->work.tokens, r->work.value_bytes);
    printf("%38s | %-26s | in a column\n", "", "in a row");
    printf("  %-13s %9s %12s", "mesh", "time", "speed-up");
    for (int axis = 0; axis < MESH_AXES; axis++)
        printf(" | %5s %9s %9s ", "nodes", "data", "time");
    puts(" | busier");
    for (const mesh_cost *m = r->meshes; m < r->meshes + r->count; m++) {
        printf("  %5d x %-5d %9s %11.2fx", m->rows, m->columns, as_time(m->seconds).text,
               speed_up(r, m));
        for (int axis = 0; axis < MESH_AXES; axis++)
            print_axis(r, &m->axes[axis]);
        printf(" | %s\n", axis_names[m->busier]);
    }
    if (r->work.codec)
        printf("* where %s pays\n", r->codec);
    const mesh_cost *best = r->meshes;
    printf("\nThe fastest is hvd_mesh(%d, %d, %s, &mesh).\n", best->rows, best->columns,
           best->busier == HVD_MESH_ROWS ? "HVD_MESH_ROWS" : "HVD_MESH_COLUMNS");
    if (site->known.profile.on_gpus)
        puts("This assumes the links between GPUs; Halved's process sets go through host memory.");
}

static void write_json(const plan_site *site, const ranking *r)
{
    fputs("{\n  \"version\": 1,\n", stdout);
    write_cluster(site);
    printf("  \"hidden\": %zu, \"tokens\": %zu, \"value_bytes\": %zu, ", r->work.hidden,
           r->work.tokens, r->work.value_bytes);
    write_string("codec", r->codec);
    fputs(",\n  \"meshes\": [", stdout);
    for (const mesh_cost *m = r->meshes; m < r->meshes + r->count; m++) {
        printf("%s\n    {\"rows\": %d, \"columns\": %d, \"busier\": \"%s\", \"seconds\": %.6g, "
               "\"speed_up\": %.6g",
               m == r->meshes ? "" : ",", m->rows, m->columns, axis_names[m->busier], m->seconds,
               speed_up(r, m));
        for (int axis = 0; axis < MESH_AXES; axis++) {
            const axis_cost *a = &m->axes[axis];
            printf(",\n     \"in_%s\": {\"nodes\": %d, \"values\": %zu, \"seconds\": %.6g, "
                   "\"coded\": %s}",
                   axis_names[axis], a->nodes, a->values, a->seconds, a->coded ? "true" : "false");
        }
        putchar('}');
    }
    puts("]\n}");
}

static size_t given_or(int given, int usual)
{
    return (size_t)(given ? given : usual);
}

hvd_status plan_mesh(const plan_request *asked, plan_site *site)
{
    profile *p = &site->known.profile;
    if (p->cluster.nodes == 1 && p->cluster.ranks == 1)
        return REFUSE("one rank makes no mesh; give more nodes, ranks or GPUs");
    ranking r = {.work = {given_or(asked->hidden, USUAL_HIDDEN),
                          given_or(asked->tokens, USUAL_TOKENS),
                          given_or(asked->value_bytes, USUAL_VALUE_BYTES), NULL},
                 .codec = "none"};
    if (asked->codec_count > 0) {
        profile_codec *found = NULL;
        TRY(profile_try_codec(p, asked->codecs[0], lane_set_best(), &found));
        r.work.codec = &found->cost;
        r.codec = found->name;
    }
    TRY(mesh_rank_all(&p->cluster, limits_usual(p->on_gpus), &r.work, r.meshes, &r.count));
    (asked->json ? write_json : print_text)(site, &r);
    return HVD_OK;
}
