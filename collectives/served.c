/* A worker sends the servers their parts, does the direct schedule with the other workers, and then
 * receives the servers' results. */
#include "collectives/served.h"

static int worker_weight(service s)
{
    return s.workers > s.servers ? s.workers - s.servers : 0;
}

static size_t weight_before(service s, int part)
{
    size_t workers = (size_t)(part < s.workers ? part : s.workers);
    return workers * (size_t)worker_weight(s) +
           ((size_t)part - workers) * 2 * (size_t)(s.workers - 1);
}

size_t served_before(service s, size_t units, int part)
{
    size_t before = weight_before(s, part), all = weight_before(s, s.workers + s.servers);
    if (all == 0) /* a lone worker has nothing to share out */
        return 0;
    return units / all * before + units % all * before / all;
}

double served_share(service s)
{
    return 1 -
           (double)weight_before(s, s.workers) / (double)weight_before(s, s.workers + s.servers);
}

static int steps_among_workers(service s, int worker)
{
    return worker_weight(s) > 0 ? schedule_direct.steps(worker, s.workers) : 0;
}

int served_steps(service s, int member)
{
    return member < s.workers ? 2 * s.servers + steps_among_workers(s, member) : 2 * s.workers - 1;
}

/* Worker w meets server v in turn (v - w) mod max(N, k). Both sides go through their turns in
 * order, so no wait is circular, and nobody has two partners in one turn. */
static int server_met(service s, int worker, int meeting)
{
    return s.workers + ((worker < s.servers ? worker : 0) + meeting) % s.servers;
}

static int worker_met(service s, int server, int meeting)
{
    int first = server < s.workers ? server : s.workers - 1;
    return (first + s.workers - meeting) % s.workers;
}

static step worker_step(service s, int worker, int index)
{
    if (index < s.servers) {
        int server = server_met(s, worker, index);
        return (step){STEP_REDUCE, server, NOBODY, server, .adds_input = true};
    }
    int among = steps_among_workers(s, worker);
    if (index < s.servers + among)
        return schedule_direct.step_at(worker, s.workers, index - s.servers);
    int server = server_met(s, worker, index - s.servers - among);
    return (step){STEP_RELAY, server, server, NOBODY, .from_terms = s.workers};
}

static step server_step(service s, int member, int index)
{
    int server = member - s.workers, finish = s.workers - 1;
    if (index > finish)
        return (step){STEP_REPEAT, member, NOBODY, worker_met(s, server, index - finish),
                      .adds_input = false};
    int from = worker_met(s, server, index);
    if (index == finish)
        return (step){STEP_FINISH, member, from, worker_met(s, server, 0), .from_terms = 1};
    return (step){STEP_REDUCE, member, from, NOBODY, .adds_input = index == 0, .from_terms = 1};
}

step served_step(service s, int member, int index)
{
    return (member < s.workers ? worker_step : server_step)(s, member, index);
}
