#!/bin/sh
# The commands and flags that came after 0.1.
set -eux
plait check scale.plait --size N=37 --symbolic --in factor=2 --json >symbolic.json
plait run dense.plait --schedule by_rows --size M=3,N=11,K=5 --check
plait show dense.plait --size M=30,N=110,K=50 --candidates >candidates.txt
plait test layers.plait --schedule grouped --size B=3,D=19
plait run irregular.plait --schedule threads --size R=40 --check
