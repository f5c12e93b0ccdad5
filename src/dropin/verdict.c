#include "src/dropin/verdict.h"

#include "src/config/parsers.h"
#include "src/config/words.h"
#include "src/dropin/phrase.h"

#include <stdarg.h>
#include <string.h>

/* Of the run. */
#define WORTH_TRYING 0.05
/* Of the most that any codec saves. An error can cost a program its answer, so accuracy counts for
 * more than the last of the speed. */
#define FAST_ENOUGH 0.5
#define OBSERVED_ON_DOUBLES "lossless,rel:1e-9,fp32,rel:1e-6"

__attribute__((format(printf, 2, 3))) static void say(char sentence[SENTENCE], const char *format,
                                                      ...)
{
    size_t used = strlen(sentence);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence + used, SENTENCE - used, format, arguments);
    va_end(arguments);
}

/* Like all times here, it is summed over the ranks. */
static double run_seconds(const report *r)
{
    return r->seconds - r->comparing_seconds;
}

static phrase share(const report *r, double seconds)
{
    return in_percent(seconds, run_seconds(r));
}

static bool is_worth_trying(const report *r, double seconds)
{
    return seconds >= WORTH_TRYING * run_seconds(r);
}

/* ---- Where the time went ------------------------------------------------------------------- */

static void describe_time(const report *r, verdict *v)
{
    double in_mpi = 0;
    for (int row = 0; row < r->function_rows; row++)
        in_mpi += r->by_function[row].seconds;
    for (int row = 0; !r->sees_all_calls && row < r->call_rows; row++)
        in_mpi += r->by_call[row].seconds;
    v->mpi_seconds = mean(r, in_mpi);
    say(v->time, "The program spent %s of %s in %s", share(r, in_mpi).text,
        in_seconds(mean(r, run_seconds(r))).text,
        r->sees_all_calls ? "MPI" : "the calls of hvd_mpi.h");
    for (int row = 0; row < r->function_rows && row < 3; row++) {
        const function_row *f = &r->by_function[row];
        if (row == 0 || f->seconds >= 0.01 * run_seconds(r))
            say(v->time, "%s %s in %s", row ? "," : ":", share(r, f->seconds).text, f->name);
    }
    say(v->time, ".");
    if (r->observing)
        say(v->time, " Observing took another %s.", in_seconds(mean(r, r->comparing_seconds)).text);
}

static void describe_link(const report *r, verdict *v)
{
    if (*r->link.origin)
        say(v->link, "The link between its %d nodes, as %s, carries %s with a latency of %s.",
            r->nodes, r->link.origin, in_bits_a_second(r->link.bytes_per_second).text,
            in_seconds(r->link.seconds).text);
}

/* The calls that a codec could run on, but did not. */
typedef struct prospects {
    double seconds;
    /* The rest count only the time that their bytes can have needed on the link. */
    double on_the_wire, of_doubles, by_group[CALL_GROUPS], by_size[ANY_SIZE + 1];
    const call_row *longest;
    size_t threshold; /* that would take in most of them */
} prospects;

static bool is_wait(const char *name)
{
    return strncmp(name, "MPI_Wait", 8) == 0 || strncmp(name, "MPI_Test", 8) == 0;
}

/* What is left of the non-blocking sums' time after what a thread hid behind the program's work. */
static double share_not_overlapped(const report *r)
{
    double in_waits = 0, in_sums = 0;
    for (const function_row *f = r->by_function; f < r->by_function + r->function_rows; f++)
        in_waits += is_wait(f->name) || strncmp(f->name, "MPI_I", 5) == 0 ? f->seconds : 0;
    for (const call_row *c = r->by_call; c < r->by_call + r->call_rows; c++)
        in_sums += c->is.form == FORM_NON_BLOCKING ? c->seconds : 0;
    return r->sees_all_calls && in_sums > in_waits ? in_waits / in_sums : 1;
}

/* A call's size crosses a link twice, or once for each level of a tree. A node shares its link. */
static double most_on_the_wire(const report *r, const call_row *c, double lost)
{
    bool has_root = c->is.kind == KIND_REDUCE || c->is.kind == KIND_BCAST;
    double rate = r->link.bytes_per_second, times = has_root ? fmax(log2(r->size), 2) : 2;
    return rate > 0 ? fmin(times * (double)c->bytes * r->node_size / rate, lost) : lost;
}

/* The threshold in force, unless that leaves out more than a tenth of their time. */
static size_t useful_threshold(const report *r, const prospects *p)
{
    double left_out = 0;
    for (int size_class = 1; size_class < 64; size_class++) {
        size_t least = (size_t)1 << (size_class - 1);
        left_out += p->by_size[size_class];
        if (least < r->least_coded && left_out > p->on_the_wire / 10)
            return least;
    }
    return r->least_coded;
}

static prospects find_prospects(const report *r)
{
    prospects p = {0};
    double not_overlapped = share_not_overlapped(r), longest_wire = 0;
    for (const call_row *c = r->by_call; c < r->by_call + r->call_rows; c++) {
        if (!c->codable || c->coded)
            continue;
        double lost = c->seconds * (c->is.form == FORM_NON_BLOCKING ? not_overlapped : 1);
        double wire = most_on_the_wire(r, c, lost);
        p.seconds += lost;
        p.on_the_wire += wire;
        p.of_doubles += c->is_double ? wire : 0;
        p.by_group[group_of(c->is.kind)] += wire;
        p.by_size[c->size_class] += wire;
        if (!p.longest || wire > longest_wire) {
            p.longest = c;
            longest_wire = wire;
        }
    }
    p.threshold = useful_threshold(r, &p);
    return p;
}

/* ---- What to do next ----------------------------------------------------------------------- */

static void advise(const report *r, verdict *v, const char *advice, const char *options)
{
    say(v->advice, "%s", advice);
    snprintf(v->command, sizeof v->command, "hvd run %s %s", options, r->command);
}

static void add_threshold(char options[SENTENCE], size_t bytes)
{
    char text[QUANTITY_TEXT];
    quantity_write(bytes, size_units, text);
    const char *blank = strchrnul(text, ' '); /* before the unit, where a shell would split it */
    say(options, " --threshold %.*s%s", (int)(blank - text), text, blank + (*blank != '\0'));
}

static void advise_observing(const report *r, const prospects *p, verdict *v)
{
    char options[SENTENCE] = "--observe=";
    say(options, p->of_doubles > p->on_the_wire / 2 ? OBSERVED_ON_DOUBLES : USUALLY_OBSERVED);
    if (r->threshold_stated || p->threshold != r->least_coded)
        add_threshold(options, p->threshold);
    advise(r, v, "To compare some codecs without changing any result, have your launcher start:",
           options);
}

/* A prime, so that it is unlikely to miss some of the calls in a program's step. */
static unsigned audit_interval(const report *r, uint64_t coded_calls)
{
    static const unsigned intervals[] = {53, 13, 3, 1};
    const unsigned *interval = intervals;
    while (*interval > 1 && mean_count(r, coded_calls) < 4ULL * *interval)
        interval++;
    return *interval;
}

/* The stated threshold has the codec run on the very calls on which it was compared. */
static void advise_using(const report *r, const char *name, const bool groups[CALL_GROUPS],
                         bool with_threshold, unsigned audit, const char *advice, verdict *v)
{
    char options[SENTENCE] = "";
    say(options, "--codec %s", name);
    const char *before = " --calls ";
    for (int group = SUMS + 1; group < CALL_GROUPS; group++)
        if (groups[group]) {
            say(options, "%s%s", before, collective_group_names[group]);
            before = ",";
        }
    if (with_threshold)
        add_threshold(options, r->least_coded);
    say(options, " --audit %u", audit);
    advise(r, v, advice, options);
}

static void describe_error(const deviation *error, char sentence[SENTENCE])
{
    if (error->largest == 0)
        say(sentence, "with no error");
    else
        say(sentence, "with errors of up to %.1e in values of up to %.1e", error->largest,
            error->peak);
}

/* ---- Without a codec ----------------------------------------------------------------------- */

static bool is_point_to_point(const char *name)
{
    return word_is(name, "MPI_Send|MPI_Ssend|MPI_Rsend|MPI_Bsend|MPI_Isend|MPI_Recv|MPI_Irecv|"
                         "MPI_Sendrecv|MPI_Sendrecv_replace|MPI_Probe|MPI_Iprobe");
}

/* Why the call that took longest is none for a codec. */
static void explain_longest(const report *r, verdict *v)
{
    const call_row *longest = NULL;
    for (const call_row *c = r->by_call; c < r->by_call + r->call_rows; c++)
        if (!c->codable && (!longest || c->seconds > longest->seconds))
            longest = c;
    const function_row *top = r->by_function;
    if (longest && is_worth_trying(r, longest->seconds) && longest->seconds >= top->seconds / 2)
        say(v->answer, " Its longest calls were %s's (%s).", mpi_call_name(longest->is),
            longest->how);
    else if (!is_worth_trying(r, top->seconds))
        return;
    else if (is_point_to_point(top->name))
        say(v->answer, " Halved leaves point-to-point messages, such as %s's, to MPI.", top->name);
    else if (is_wait(top->name))
        say(v->answer,
            " The waits were for messages, or for other calls that Halved leaves to MPI.");
    else
        say(v->answer, " Halved does not shorten the time in %s.", top->name);
}

/* Returns false, and says nothing, if a codec is worth trying. */
static bool rule_out(const report *r, const prospects *p, verdict *v)
{
    static const char cannot[] = "Halved cannot help this program";
    if (r->nodes == 1 || r->size == 1) {
        say(v->answer, "%s on one node, since codecs shorten only the time between nodes.", cannot);
    } else if (!is_worth_trying(r, p->seconds)) {
        say(v->answer,
            "%s: the sums and other collectives of floats that it can shrink took %s of the run.",
            cannot, share(r, p->seconds).text);
        explain_longest(r, v);
    } else if (!is_worth_trying(r, p->on_the_wire)) {
        say(v->answer,
            "%s on this link: collectives that it could shrink took %s of the run, but their bytes "
            "need at most %s. The rest is latency, and waiting for late ranks.",
            cannot, share(r, p->seconds).text, share(r, p->on_the_wire).text);
    } else {
        return false;
    }
    v->finding = CANNOT_HELP;
    return true;
}

static void judge_uncoded(const report *r, const prospects *p, verdict *v)
{
    if (rule_out(r, p, v) || !p->longest)
        return;
    bool was_tried = r->observing || (*r->codec && r->groups[group_of(p->longest->is.kind)]);
    v->finding = was_tried ? DID_NOT_HELP : MAY_HELP;
    say(v->answer, "Halved %s: collectives that a codec could shrink took %s of the run.",
        was_tried ? "coded nothing" : "may help", share(r, p->seconds).text);
    if (was_tried) {
        say(v->answer, " The longest were %s's (%s).", mpi_call_name(p->longest->is),
            r->skipped ? r->why_skipped : p->longest->how);
    } else {
        say(v->answer, " Half their bytes would save up to %s.",
            in_seconds(mean(r, p->on_the_wire / 2)).text);
    }
    if (!r->observing || p->threshold != r->least_coded)
        advise_observing(r, p, v);
}

/* ---- Observed ------------------------------------------------------------------------------ */

/* A codec on the sums, and on those other calls that it made faster. */
typedef struct offer {
    const char *codec;
    bool groups[CALL_GROUPS];
    uint64_t calls;
    double saved;
    deviation error;
} offer;

static offer offer_of(const report *r, const char *name)
{
    offer o = {.codec = name, .groups[SUMS] = true};
    for (const codec_row *c = r->by_codec; c < r->by_codec + r->codec_rows; c++) {
        double saved = c->reference_seconds - c->seconds;
        /* A slight gain is not worth an error in one more kind of call. */
        if (strcmp(c->codec, name) != 0 || !c->coded ||
            (c->group != SUMS && saved < 0.01 * run_seconds(r)))
            continue;
        o.groups[c->group] = true;
        o.calls += c->coded;
        o.saved += saved;
        deviation_merge(&o.error, &c->error);
    }
    return o;
}

/* The most accurate of those that are fast enough. */
static offer best_offer(const report *r)
{
    offer fastest = {0};
    for (int row = 0; row < r->codec_rows; row++) {
        offer o = offer_of(r, r->by_codec[row].codec);
        fastest = o.saved > fastest.saved ? o : fastest;
    }
    offer best = fastest;
    for (int row = 0; fastest.codec && row < r->codec_rows; row++) {
        offer o = offer_of(r, r->by_codec[row].codec);
        if (o.saved >= FAST_ENOUGH * fastest.saved && is_worth_trying(r, o.saved) &&
            overall_nmse(&o.error) < overall_nmse(&best.error))
            best = o;
    }
    return best;
}

static void judge_observed(const report *r, const prospects *p, verdict *v)
{
    offer best = best_offer(r);
    bool missed_many = p->threshold != r->least_coded;
    if (missed_many && is_worth_trying(r, p->on_the_wire) && !is_worth_trying(r, best.saved)) {
        judge_uncoded(r, p, v);
        return;
    }
    if (!best.codec || !is_worth_trying(r, best.saved)) {
        v->finding = CANNOT_HELP;
        say(v->answer,
            "Halved cannot help this program with these codecs: the best would save %s "
            "of the run.",
            share(r, best.saved).text);
        return;
    }
    v->finding = WOULD_HELP;
    v->saved_seconds = mean(r, best.saved);
    say(v->answer, "With %s, Halved would save %s, or %s of the run, ", best.codec,
        in_seconds(v->saved_seconds).text, share(r, best.saved).text);
    describe_error(&best.error, v->answer);
    say(v->answer, ".");
    advise_using(r, best.codec, best.groups, true, audit_interval(r, best.calls),
                 "Have your launcher start this, and then check the program's own results:", v);
}

/* ---- In use -------------------------------------------------------------------------------- */

static void judge_coded(const report *r, const prospects *p, verdict *v)
{
    codec_row audited = {0};
    for (const codec_row *c = r->by_codec; c < r->by_codec + r->codec_rows; c++) {
        audited.bytes += c->bytes;
        audited.seconds += c->reference_seconds - c->seconds;
        deviation_merge(&audited.error, &c->error);
    }
    v->finding = HELPED;
    say(v->answer, "Halved coded %llu calls, which sent %s in place of %s.",
        mean_count(r, r->coded.calls), in_bytes(mean(r, (double)r->coded.wire_bytes)).text,
        in_bytes(mean(r, (double)r->coded.exact_wire_bytes)).text);
    if (audited.bytes) {
        double saved = audited.seconds * (double)r->coded.bytes / (double)audited.bytes;
        v->saved_seconds = mean(r, saved);
        v->finding = saved > 0 ? HELPED : DID_NOT_HELP;
        say(v->answer, " By the audited ones, that %s %s, ", saved > 0 ? "saved" : "cost",
            in_seconds(fabs(v->saved_seconds)).text);
        describe_error(&audited.error, v->answer);
        say(v->answer, ".");
    }
    /* Where the threshold has been chosen, so has what it leaves out. */
    double left_out = 0;
    for (int group = 0; group < CALL_GROUPS; group++)
        left_out += r->groups[group] && r->threshold_stated ? 0 : p->by_group[group];
    if (is_worth_trying(r, left_out)) {
        say(v->answer, " Other calls that a codec could shrink took %s of the run.",
            share(r, left_out).text);
        advise_observing(r, p, v);
    } else if (!audited.bytes && *r->codec && r->audit != 1) {
        advise_using(r, r->codec, r->groups, r->threshold_stated,
                     r->audit ? 1 : audit_interval(r, r->coded.calls),
                     "To measure the time saved and the error, have your launcher start:", v);
    }
}

void verdict_reach(const report *r, verdict *out)
{
    prospects p = find_prospects(r);
    *out = (verdict){0};
    describe_time(r, out);
    describe_link(r, out);
    if (r->coded.calls)
        judge_coded(r, &p, out);
    else if (r->observing && r->codec_rows && r->nodes != 1)
        judge_observed(r, &p, out);
    else
        judge_uncoded(r, &p, out);
    /* `hvd run` is not how such a program gets Halved. */
    if (!r->sees_all_calls)
        *out->advice = *out->command = '\0';
}
