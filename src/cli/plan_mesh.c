/* hvd plan --mesh: every mesh for a transformer, the fastest first, as text and as JSON. */
#include "src/cli/mesh_cost.h"
#include "src/cli/plan_json.h"
#include "src/cli/plan_report.h"
#include "src/tuner/limits.h"

enum { DEFAULT_HIDDEN = 4096, DEFAULT_TOKENS = 8192, DEFAULT_VALUE_BYTES = 2 };

static const char *const axis_names[MESH_AXES] = {
    [HVD_MESH_ROWS] = "rows", [HVD_MESH_COLUMNS] = "columns"};

typedef struct ranking {
    layer work;
    const char *codec;
    int count;
    mesh_cost meshes[MAX_MESHES];
} ranking;

/* The speed-up is over a mesh of one column, which is tensor parallelism in one dimension. */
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

static void print_text(const plan_cluster *cluster, const ranking *r)
{
    print_cluster(cluster);
    print_stragglers(cluster);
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
    if (cluster->known.profile.on_gpus)
        puts("This assumes the links between GPUs; Halved's process sets go through host memory.");
}

static void describe_mesh(json_t *to, const ranking *r, const mesh_cost *m)
{
    static const char *const axis_keys[MESH_AXES] = {
        [HVD_MESH_ROWS] = "in_rows", [HVD_MESH_COLUMNS] = "in_columns"};
    set_number(to, "rows", m->rows);
    set_number(to, "columns", m->columns);
    set_text(to, "busier", axis_names[m->busier]);
    set_number(to, "seconds", m->seconds);
    set_number(to, "speed_up", speed_up(r, m));
    for (int axis = 0; axis < MESH_AXES; axis++) {
        const axis_cost *a = &m->axes[axis];
        json_t *item = set_object(to, axis_keys[axis]);
        set_number(item, "nodes", a->nodes);
        set_number(item, "values", (double)a->values);
        set_number(item, "seconds", a->seconds);
        set_boolean(item, "coded", a->coded);
    }
}

static void print_json(const plan_cluster *cluster, const ranking *r)
{
    json_t *document = document_open(cluster);
    set_number(document, "hidden", (double)r->work.hidden);
    set_number(document, "tokens", (double)r->work.tokens);
    set_number(document, "value_bytes", (double)r->work.value_bytes);
    set_text(document, "codec", r->codec);
    json_t *meshes = set_array(document, "meshes");
    for (const mesh_cost *m = r->meshes; m < r->meshes + r->count; m++)
        describe_mesh(append_object(meshes), r, m);
    document_print(document);
}

static size_t given_or(int given, int fallback)
{
    return (size_t)(given ? given : fallback);
}

hvd_status plan_mesh(const plan_request *asked, plan_cluster *cluster)
{
    profile *p = &cluster->known.profile;
    if (p->cluster.nodes == 1 && p->cluster.ranks == 1)
        return REFUSE("one rank makes no mesh; give more nodes, ranks or GPUs");
    ranking r = {.work = {given_or(asked->hidden, DEFAULT_HIDDEN),
                          given_or(asked->tokens, DEFAULT_TOKENS),
                          given_or(asked->value_bytes, DEFAULT_VALUE_BYTES), NULL},
                 .codec = "none"};
    if (asked->codec_count > 0) {
        profile_codec *found = NULL;
        TRY(profile_try_codec(p, asked->codecs[0], lane_set_best(), &found));
        r.work.codec = &found->cost;
        r.codec = found->name;
    }
    TRY(mesh_rank_all(&p->cluster, limits_usual(p->on_gpus), &r.work, r.meshes, &r.count));
    (asked->json ? print_json : print_text)(cluster, &r);
    return HVD_OK;
}
