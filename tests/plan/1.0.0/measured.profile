halved-profile 1

[cluster]
nodes = 2
ranks = 2
domains = 1
cores = 1
gpus = no
add = 16.15 GB/s

[numa]
latency = 8.811 us
bandwidth = 45 Gbit/s
shared = unlimited
overhead = 4.137 us
processor = 5.625 GB/s
eager = unlimited

[node]
latency = 8.811 us
bandwidth = 45 Gbit/s
shared = unlimited
overhead = 4.137 us
processor = 5.625 GB/s
eager = unlimited

[network]
latency = 8.922 us
bandwidth = 55.88 Gbit/s
shared = unlimited
overhead = 4.155 us
processor = 15.72 GB/s
eager = 62 KiB

[codec fp16]
bits = 16
encode = 7.175 GB/s
decode = 14.76 GB/s
error = 4.273e-08

[codec bf16]
bits = 16
encode = 9.295 GB/s
decode = 20.95 GB/s
error = 2.775e-06

[codec q8]
bits = 8.002
encode = 4.498 GB/s
decode = 7.515 GB/s
error = 2.326e-05

[codec q4]
bits = 4.002
encode = 4.652 GB/s
decode = 8.05 GB/s
error = 0.003388

[codec q2]
bits = 2.002
encode = 6.173 GB/s
decode = 11.03 GB/s
error = 0.05584

[codec q1]
bits = 1.002
encode = 8.849 GB/s
decode = 16.95 GB/s
error = 0.1727

[codec onebit]
bits = 1.252
encode = 20.72 GB/s
decode = 37.05 GB/s
error = 0.3395

[codec terngrad]
bits = 2.252
encode = 6.008 GB/s
decode = 25.85 GB/s
error = 1.104

[codec minmax:4]
bits = 4.502
encode = 10.02 GB/s
decode = 23.25 GB/s
error = 0.008593

[codec dithering:7]
bits = 4.252
encode = 5.41 GB/s
decode = 19.59 GB/s
error = 0.02283

[codec randomk:0.01]
bits = 0.3229
encode = 11.18 GB/s
decode = 9.119 GB/s
error = 0.9905
