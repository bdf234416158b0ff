#!/bin/sh
# Every command and flag. Each answer in JSON is left in answers/.
set -eux
mkdir answers
answer() {
  name=$1
  shift
  plait "$@" --json >"answers/$name.json"
}
fails() {
  wanted=$1 kind=$2
  shift 2
  status=0
  answer "$kind" "$@" || status=$?
  test $status = "$wanted"
  grep -q "\"kind\": *\"$kind\"" "answers/$kind.json"
}
small="--size M=5,N=6 --size K=7"

plait --version | grep '^plait [0-9]'
plait --help
answer check check matmul.plait --kernel matmul --schedule rows --set W=8 --threads 2
for target in host x86-64-v3 x86-64-v4 aarch64 c riscv cuda:sm_80 cuda:sm_90 amdgpu:gfx1151 opencl simt simt:gfx1151; do
  plait check common.plait --schedule naive --target $target
done

answer show show matmul.plait --schedule rows
answer deps show matmul.plait --schedule rows --deps
answer model show matmul.plait --schedule packed --size M=64,N=64,K=64 --target x86-64-v3 --model
plait show common.plait --ir final --time-passes
plait show common.plait --asm
plait show gpu.plait --schedule converted --target simt --layouts
plait show matmul.plait $small --schedule-text | cat matmul.plait - >edited.plait
plait check edited.plait $small --schedule edited

answer run run matmul.plait $small --schedule rows --in alpha=0.5 --out C=c.npy --check --profile --report run.json
plait run matmul.plait --in A=c.npy --size N=2 --dynamic --schedule naive --sanitize
answer emulated run common.plait --size N=9 --target riscv --registers 8
answer test test common.plait --schedule lanes --dynamic
answer bench bench matmul.plait $small --schedule rows --schedule auto --batch 2 --input-ring 2 --seconds 0 --bundle kept
cp kept/settings.json answers
test -s kept/timings.json -a -s kept/source/matmul.plait -a -s kept/rows/report.json -a -s kept/rows/kernel.o

build="compile matmul.plait --size M=640,N=640,K=640 --target x86-64-v3 --threads 2"
answer compile $build --schedule rows -o k.o --symbol product --depfile k.d --report answers/summary.json
grep 'int product(' k.h
plait $build --schedule packed --output k.a --report answers/detailed.json --report-detail
grep '^k.o: matmul.plait' k.d
plait compile common.plait -o k.so
plait compile common.plait -o k.c
plait compile gpu.plait --schedule converted --target cuda:sm_80 -o k.ptx
plait compile gpu.plait --schedule converted --target amdgpu:gfx1151 -o k.hsaco
plait compile gpu.plait --schedule converted --target opencl -o k.cl
for form in o a so c ptx hsaco cl; do test -s k.$form; done

plait report show stored/detailed.json
answer suggest report suggest stored/summary.json
answer diff report diff stored/summary.json stored/detailed.json
plait report diff stored/summary.json run.json --force

tuned="common.plait --size N=8 --threads 1"
answer tune tune $tuned --schedule lanes --in by=2 --budget 2 --strategy grid --seed 3 \
  --at-most spills=999 --at-least code_bytes=1
plait run $tuned --json | grep '"schedule": *"tuned"'
plait compile $tuned --schedule tuned -o tuned.o
PLAIT_RECORDS=off PLAIT_CACHE_MB=0 plait run $tuned --json | grep '"schedule": *"auto"'
answer export records export records.jsonl
answer forget records clear
answer import records import records.jsonl
answer cache cache list
plait cache verify
answer clear cache clear

plait explore matmul.plait --port 0 --time-limit 5 --memory-limit 999 --json >answers/explore.json &
server=$!
while ! test -s answers/explore.json && kill -0 $server; do sleep 0.1; done
kill $server

echo 'kernel k(' >syntax.plait
echo 'kernel k(a: i32) -> (o: f32) { o = a }' >type.plait
echo 'kernel k(a: f32[N]) -> (o: f32) { o = a[0] }' >bounds.plait
fails 1 syntax check syntax.plait
fails 1 type check type.plait
fails 1 bounds check bounds.plait
fails 1 schedule check matmul.plait --schedule absent
fails 1 illegal check matmul.plait --schedule refused
fails 1 input run common.plait --size N=0
fails 1 limit run common.plait --size N=100000000000000 --schedule naive
fails 1 target check matmul.plait --target absent
fails 1 io check absent.plait
fails 2 usage check
