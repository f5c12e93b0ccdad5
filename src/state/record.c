#include "src/state/record.h"

#include "src/state/checksum.h"

#include <inttypes.h>
#include <string.h>

static const char magic[8] = {'H', 'V', 'D', 'S', 'T', 'A', 'T', 'E'};

static hvd_status put(record_sink *out, const void *data, size_t bytes)
{
    out->bytes += bytes;
    return out->write ? out->write(out->to, data, bytes) : HVD_OK;
}

/* The checksum runs on from record to record, so that none can go missing or change places. */
static hvd_status put_framed(record_sink *out, const void *data, size_t bytes)
{
    if (out->write)
        out->checksum = checksum(out->checksum, data, bytes);
    TRY(put(out, data, bytes));
    return put(out, &out->checksum, sizeof out->checksum);
}

hvd_status records_begin(record_sink *out)
{
    const uint32_t format[] = {RECORD_FORMAT, sizeof(uint64_t), STATE_FORMAT, 0};
    TRY(put(out, magic, sizeof magic));
    return put_framed(out, format, sizeof format);
}

hvd_status records_put(void *sink, const record *r)
{
    return put_framed(sink, r, RECORD_HEAD + r->bytes);
}

hvd_status records_end(record_sink *out)
{
    const uint32_t end[] = {RECORD_END, 0};
    return put_framed(out, end, sizeof end);
}

hvd_status records_cut_short(const record_source *in)
{
    return FAIL(HVD_ERR_FILE, "%.200s is truncated or damaged: it ends early, at %" PRIu64 " bytes",
                in->what, in->bytes);
}

hvd_status records_damaged(const record_source *in, const char *how)
{
    return FAIL(HVD_ERR_FILE, "%.200s is damaged: %s, before byte %" PRIu64, in->what, how, in->at);
}

static hvd_status get(record_source *in, void *data, size_t bytes)
{
    if (bytes > in->bytes - in->at)
        return records_cut_short(in);
    in->at += bytes;
    return in->read(in->from, data, bytes);
}

hvd_status records_get(record_source *in, record *r)
{
    TRY(get(in, r, RECORD_HEAD));
    if (r->bytes > RECORD_BODY)
        return records_damaged(in, "a record is too long");
    uint64_t stated = 0;
    TRY(get(in, (char *)r + RECORD_HEAD, r->bytes));
    TRY(get(in, &stated, sizeof stated));
    in->checksum = checksum(in->checksum, r, RECORD_HEAD + r->bytes);
    if (stated != in->checksum)
        return records_damaged(in, "a checksum is wrong");
    if (r->kind == RECORD_END && in->at != in->bytes && !in->several)
        return records_damaged(in, "more follows its end");
    return HVD_OK;
}

hvd_status records_open(record_source *in, record *room)
{
    char opening[sizeof magic];
    in->checksum = 0;
    TRY(get(in, opening, sizeof opening));
    if (memcmp(opening, magic, sizeof magic) != 0)
        return FAIL(HVD_ERR_FILE, "%.200s is not Halved's codec state", in->what);
    TRY(records_get(in, room));
    uint64_t format = 0;
    if (room->kind == RECORD_FORMAT && room->bytes >= sizeof format)
        memcpy(&format, (const char *)room + RECORD_HEAD, sizeof format);
    if (format > STATE_FORMAT)
        return FAIL(HVD_ERR_FILE,
                    "%.200s has format %" PRIu64 ", from a newer release; Halved " HVD_VERSION
                    " reads format %d",
                    in->what, format, STATE_FORMAT);
    return format == 0 ? records_damaged(in, "it states no format") : HVD_OK;
}
