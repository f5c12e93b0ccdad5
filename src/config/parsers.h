/* A parser for each row of the table. Each is true if it has taken the text into the settings. */
#ifndef CONFIG_PARSERS_H
#define CONFIG_PARSERS_H

#include "src/config/table.h"

#define USUALLY_OBSERVED "lossless,bf16,q8,q4"

typedef bool parser(parsing *p);

parser parse_codec, parse_algorithm, parse_selective, parse_threshold, parse_profile, parse_link,
    parse_node_map, parse_fragment, parse_depth, parse_shared_memory, parse_nccl, parse_cuda_ipc,
    parse_cuda_aware, parse_simd, parse_threads, parse_stall_warning, parse_timeout, parse_log,
    parse_timeline, parse_calls, parse_report, parse_observe, parse_audit;

#endif
