/* hvd plan: finds the cluster to plan for, by measuring, from flags or from a file. */
#include "src/cli/plan.h"

#include "src/cli/command.h"
#include "src/config/values.h"
#include "src/net/bootstrap.h"
#include "src/net/library.h"

#include <stdlib.h>
#include <string.h>

/* Only one process comes here. */
static hvd_status answer(const plan_request *asked, const plan_calls *calls, plan_cluster *cluster)
{
    if (asked->save)
        TRY(profile_save(&cluster->known.profile, asked->save));
    return asked->mesh ? plan_mesh(asked, cluster) : plan_report(asked, calls, cluster);
}

/* ---- Without MPI --------------------------------------------------------------------------- */

static hvd_status describe(const plan_request *asked, const settings *stated, profile *p)
{
    int ranks = asked->gpus ? asked->gpus : asked->ranks;
    cost_cluster *c = &p->cluster;
    if (asked->profile) {
        TRY(profile_load(asked->profile, p));
        if (ranks && p->on_gpus != (asked->gpus > 0))
            return REFUSE("%.300s has gpus = %s, so it goes with %s", asked->profile,
                          p->on_gpus ? "yes" : "no", p->on_gpus ? "--gpus" : "--ranks");
    } else {
        *p = profile_typical(1, 1, asked->gpus > 0);
        TRY(profile_try_usual(p, stated->simd));
    }
    profile_resize(p, asked->nodes ? asked->nodes : c->nodes, ranks ? ranks : c->ranks);
    profile_state_link(p, stated->link.bytes_per_second, stated->link.seconds);
    profile_state_link(p, asked->link, asked->latency);
    if (c->nodes > 1 && c->network.bandwidth == 0)
        return REFUSE("%d nodes need a link between them, such as --link 10gbit", c->nodes);
    profile_codec *timed = NULL;
    for (const char *const *name = asked->codecs; *name; name++)
        TRY(profile_try_codec(p, *name, stated->simd, &timed));
    return HVD_OK;
}

static hvd_status plan_described(const plan_request *asked, plan_calls *calls,
                                 plan_cluster *cluster)
{
    settings stated;
    cluster->source = asked->profile ? "profile" : "described";
    hvd_status status = settings_read(0, &stated);
    if (status == HVD_OK)
        status = describe(asked, &stated, &cluster->known.profile);
    settings_free(&stated);
    TRY(status);
    TRY(plan_calls_for(asked, calls));
    return answer(asked, calls, cluster);
}

/* ---- Under a launcher ---------------------------------------------------------------------- */

static hvd_status name_hosts(net_comm comm, const layout *l, plan_cluster *cluster)
{
    char mine[sizeof *cluster->hosts] = "";
    net_host_name(mine);
    cluster->hosts = calloc(l->rank == 0 ? (size_t)l->size : 1, sizeof *cluster->hosts);
    TRY(fail_together(comm, cluster->hosts ? HVD_OK : FAIL(HVD_ERR_MEMORY, "out of memory")));
    TRY(net_gather(comm, mine, sizeof mine, cluster->hosts));
    for (int node = 0; l->rank == 0 && cluster->hosts && node < l->nodes; node++)
        memmove(cluster->hosts[node], cluster->hosts[layout_leader(l, node, 0)], sizeof mine);
    return HVD_OK;
}

static hvd_status take_survey(net_comm comm, const topology *found, const settings *stated,
                              const plan_request *asked, plan_cluster *cluster)
{
    static monitor ranks; /* MPI may use it until the process ends */
    TRY(fail_together(comm, monitor_open(&ranks, comm)));
    waiter w = survey_waiter(&ranks, stated);
    return survey_take(&w, found, stated, asked->codecs, &cluster->known);
}

static hvd_status measure(net_comm comm, const plan_request *asked, plan_cluster *cluster)
{
    settings stated;
    topology found;
    TRY(settings_load(comm, &stated));
    hvd_status status = topology_discover(comm, stated.node_map, &found);
    if (status == HVD_OK && found.layout.size == 1)
        status =
            REFUSE("one rank has nothing to measure; start this under mpirun as you would your "
                   "job, or describe a cluster, as in --nodes 16 --gpus 8 --link 100gbit");
    if (status == HVD_OK)
        status = take_survey(comm, &found, &stated, asked, cluster);
    if (status == HVD_OK)
        status = name_hosts(comm, &found.layout, cluster);
    topology_free(&found);
    settings_free(&stated);
    profile_state_link(&cluster->known.profile, asked->link, asked->latency);
    cluster->source = "measured";
    return status;
}

static hvd_status plan_measured(const plan_request *asked, plan_calls *calls, plan_cluster *cluster,
                                int *rank)
{
    TRY(net_start(false));
    *rank = net_world().rank;
    /* A file need only be where rank 0 is. */
    hvd_status status =
        fail_together(net_world(), *rank == 0 ? plan_calls_for(asked, calls) : HVD_OK);
    if (status == HVD_OK)
        status = measure(net_world(), asked, cluster);
    if (status == HVD_OK && *rank == 0)
        status = answer(asked, calls, cluster);
    if (!status_is_final(status)) /* it would wait for the missing ranks */
        net_finalize();
    return status;
}

/* Whether a launcher has started this beside another copy, which will answer. */
static bool is_a_later_rank(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    rank = rank ? rank : getenv("PMI_RANK");
    return rank && strcmp(rank, "0") != 0;
}

static int run_plan(int argc, char **argv)
{
    plan_request asked = plan_read_options(argc, argv);
    bool described = asked.nodes || asked.ranks || asked.gpus || asked.profile;
    if (described && is_a_later_rank())
        return EXIT_SUCCESS;

    int rank = 0;
    plan_calls calls = {0};
    plan_cluster cluster = {0};
    hvd_status status = described ? plan_described(&asked, &calls, &cluster)
                                  : plan_measured(&asked, &calls, &cluster, &rank);
    free(calls.groups);
    free(cluster.hosts);
    if (status == HVD_OK)
        return EXIT_SUCCESS;
    if (rank == 0 || status_is_final(status))
        fprintf(stderr, "hvd: %s\n", hvd_last_error());
    return status == HVD_ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

const command command_plan = {
    .name = "plan",
    .summary = "predict whether a codec pays, on this cluster or a described one",
    .help = "Usage: mpirun ... hvd plan [OPTION...]\n"
            "       hvd plan --nodes N [--gpus N | --ranks N] --link RATE [OPTION...]\n"
            "       hvd plan --profile FILE [OPTION...]\n"
            "Predicts the time, bytes, memory and error of a float32 allreduce for each codec and\n"
            "algorithm, and from what size each codec pays. Under mpirun it measures the cluster\n"
            "first, and points out a slow node or link.\n"
            "\n"
            "The cluster\n"
            "  --nodes N        describe it, and measure no link\n"
            "  --gpus N         GPUs in a node, which hold the buffers\n"
            "  --ranks N        or ranks in a node, with buffers in host memory (1)\n"
            "  --servers N      spare machines that run `hvd serve`\n"
            "  --link RATE      between nodes, as 10gbit or 10gbit,50us (HVD_LINK)\n"
            "  --profile FILE   start from a saved profile; the flags above change it\n"
            "  --save FILE      save the profile, as text that can be edited\n"
            "The calls\n"
            "  --size BYTES     one message (64M)\n"
            "  --model MODEL    or a model's gradients: vgg19, resnet50, bert-base, or a file\n"
            "                   with each tensor's count or shape on a line, as in 4096,\n"
            "                   768x3072 or fc1.weight torch.Size([768, 3072])\n"
            "  --bucket BYTES   a model's tensors are joined into calls of this much (25M)\n"
            "  --codec LIST     the codecs to compare (fp16,q8,q4,q2,q1,onebit)\n"
            "Or tensor parallelism\n"
            "  --mesh           rank every mesh for a transformer, exact or with one --codec\n"
            "  --hidden N       its hidden size (4096)\n"
            "  --tokens N       batch size times sequence length (8192)\n"
            "  --type TYPE      bfloat16, float16 or float32 (bfloat16)\n"
            "The output\n"
            "  --json           JSON in place of text\n",
    .options = plan_options,
    .run = run_plan,
};
