halved-profile 1

[cluster]
nodes = 16
ranks = 8
domains = 1
cores = 8
gpus = yes
add = 200 GB/s

[numa]
latency = 10 us
bandwidth = 800 Gbit/s
shared = unlimited
overhead = 0 us
processor = unlimited
eager = unlimited

[node]
latency = 10 us
bandwidth = 800 Gbit/s
shared = unlimited
overhead = 0 us
processor = unlimited
eager = unlimited

[network]
latency = 7 us
bandwidth = 100 Gbit/s
shared = unlimited
overhead = 10 us
processor = unlimited
eager = unlimited

[codec fp16]
bits = 16
encode = 200 GB/s
decode = 200 GB/s
error = 4.273e-08

[codec bf16]
bits = 16
encode = 200 GB/s
decode = 200 GB/s
error = 2.775e-06

[codec q8]
bits = 8.002
encode = 200 GB/s
decode = 200 GB/s
error = 2.326e-05

[codec q4]
bits = 4.002
encode = 200 GB/s
decode = 200 GB/s
error = 0.003388

[codec q2]
bits = 2.002
encode = 200 GB/s
decode = 200 GB/s
error = 0.05584

[codec q1]
bits = 1.002
encode = 200 GB/s
decode = 200 GB/s
error = 0.1727

[codec onebit]
bits = 1.252
encode = 200 GB/s
decode = 200 GB/s
error = 0.3395

[codec terngrad]
bits = 2.252
encode = 200 GB/s
decode = 200 GB/s
error = 1.104

[codec minmax:4]
bits = 4.502
encode = 200 GB/s
decode = 200 GB/s
error = 0.008593

[codec dithering:7]
bits = 4.252
encode = 200 GB/s
decode = 200 GB/s
error = 0.02283

[codec randomk:0.01]
bits = 0.3229
encode = 200 GB/s
decode = 200 GB/s
error = 0.9905
