# The steps of scripts/gpu-check, in order. A feature that runs on a GPU adds its line here.
# A rehearsal runs the same steps, with other sizes and fewer repeats.
# shellcheck shell=bash disable=SC2154,SC2034

bench=$root/bin/espalier-bench
tests=$root/bin/espalier-tests
# Without a file, the benchmark makes its own voxels and its own scan.
bunny=() lidar=() scan=() small=() peers_on=(--device cuda) demo_size=()
trellis_size=() trellis_timed=(--runs 2)
has_numpy=false has_torch=false
[[ ! -e $root/data/bunny.safetensors ]] || bunny=(--data "$root/data/bunny.safetensors")
[[ ! -e $root/data/lidar.safetensors ]] || lidar=(--data "$root/data/lidar.safetensors")
[[ ! -e $root/data/kitti.bin ]] || scan=(--scan "$root/data/kitti.bin")
if $rehearsal; then
  bunny=(--resolution 6) lidar=(--resolution 5) small=(--small) peers_on=(--rehearse)
  demo_size=(--resolution 12) trellis_size=(--type 512 --steps 1 --texture-size 512)
  trellis_timed=(--seeded small --steps 1)
  # The stand-in hides its counters and switches, which NVIDIA's driver does not have.
  export ESPALIER_TEST_REPEATS=2 ESPALIER_STANDIN_CONTROLS=0
fi

row_work=(adaln norm_silu down_up sum_of_rows mean_of_vector)
dense_work=(linear_up linear_down attention attention128 flow4096 flow16384)
conv_work=(neighbor_map conv32 conv64 conv128 conv256 convnext convnext_train)
matrix_work=(windows spmm spmm_power_law spmm_blocked)
networks=(train_step backbone decoder)

find_python_modules() {
  ! python_has "$python" numpy || has_numpy=true
  ! python_has "$python" torch safetensors || has_torch=true
}

# These run side by side, since compiling their kernels takes longer than running them.
check_results() {
  local at_once name filter file
  at_once=$(nproc)
  local -x OMP_WAIT_POLICY=passive
  while read -r name filter; do
    step "tests.$name" 240 "$tests" --warn NoAssertions "$filter"
  done <"$root/cuda-suites.txt"
  # On any GPU but an sm_90, this setting changes nothing.
  step tests.wgmma 240 env ESPALIER_MMA=wgmma "$tests" --warn NoAssertions \
    '[wgmma],[linear]~[host],[conv]~[host],[attention]~[host]'
  step tests.wgmma.repeats 240 env ESPALIER_MMA=wgmma "$tests" --warn NoAssertions '[repeats]'

  if [[ ! -d $root/python ]]; then
    skip python "the package was not packed; scripts/test --python adds it to the build"
  elif ! $has_torch; then
    skip python "$python lacks torch or safetensors"
  else
    step python 240 "$python" -B "$root/python/on_gpu.py" --verbose
  fi

  for name in core layout conv nets special grad; do
    if [[ ! -d $root/conformance ]]; then
      skip "conformance.$name" "no cases were packed"
    elif ! $has_numpy; then
      skip "conformance.$name" "$python has no numpy"
    else
      step "conformance.$name" 240 "$root/scripts/gpu/serve-cases" "$root/bin/espalier-case" \
        "$python" "$root/conformance/check.py" "$root/conformance/$name" --device cuda
    fi
  done

  for file in bunny.obj kitti.bin nuscenes.pcd.bin; do
    name=demo.${file%%.*}
    if [[ -e $root/data/$file ]]; then
      step "$name" 120 "$root/bin/espalier-demo" "$root/data/$file" "${demo_size[@]}" \
        --out "$scratch/$name"
    else
      skip "$name" "$file was not packed"
    fi
  done

  step trellis.image 120 "$root/bin/espalier-trellis" image "$root/data/ring.png" --seeded small \
    "${trellis_size[@]}" --out "$scratch/trellis"

  for name in memcheck racecheck initcheck synccheck; do
    if $rehearsal; then
      skip "sanitizer.$name" "compute-sanitizer needs NVIDIA's driver"
    elif ! have compute-sanitizer; then
      skip "sanitizer.$name" "compute-sanitizer is not installed"
    else
      # Without the pool, each tensor has bounds of its own.
      step "sanitizer.$name" 200 env ESPALIER_POOL=0 compute-sanitizer --tool $name \
        --target-processes all --error-exitcode 1 "$tests" '[portable]~[host]'
    fi
  done
  wait
}

# beside_torch NAME SECONDS SCRIPT ARGUMENT...
beside_torch() {
  if $has_torch; then
    step "$1" "$2" "$python" -B "$root/bench/$3" --bench "$bench" "${peers_on[@]}" "${scan[@]}" "${@:4}"
  else
    skip "$1" "$python lacks torch or safetensors"
  fi
}

# race NAME SECONDS PEERS VOXELS ARGUMENT...: the races on the same voxels share Espalier's times.
race() {
  local -n voxels=$4
  beside_torch "race.$1" "$2" peers.py --peers "$3" "${voxels[@]}" --keep "$scratch/$4" "${@:5}"
}

# These run one at a time, with the machine to themselves. The races go cheapest first.
measure_speed() {
  local at_once=1
  step speed 90 "$bench" "${bunny[@]}" "${small[@]}" --only "${row_work[@]}" "${conv_work[@]}" \
    "${matrix_work[@]}" attention first_kernel_nvrtc
  local mma
  for mma in mma wgmma; do
    step "speed.$mma" 120 env ESPALIER_MMA=$mma "$bench" "${bunny[@]}" "${small[@]}" \
      --only conv64 conv128 conv256 convnext_train "${dense_work[@]}" decoder
  done
  # TRELLIS.2 itself takes 3 s and 17 s on an H100, with its models loaded.
  local type
  for type in 512 1024; do
    if [[ ! -e $root/data/bunny.obj ]]; then
      skip "trellis.$type" "bunny.obj was not packed"
    elif $rehearsal && ((type > 512)); then
      skip "trellis.$type" "the stand-in would take too long"
    else
      step "trellis.$type" 240 "$root/bin/espalier-trellis-bench" "$root/data/bunny.obj" --type $type \
        "${trellis_timed[@]}"
    fi
  done
  # The steps above keep their models, so only this one has a run's own peak of memory.
  if $rehearsal || [[ ! -e $root/data/bunny.obj ]]; then
    skip trellis.memory "it needs a real GPU, and bunny.obj"
  else
    step trellis.memory 240 "$root/bin/espalier-trellis-bench" "$root/data/bunny.obj" --type 1024 --steps 2
  fi
  beside_torch limits.ops 120 limits.py "${bunny[@]}" --only "${row_work[@]}" "${conv_work[@]}" \
    "${matrix_work[@]}" "${dense_work[@]}"
  beside_torch limits.networks 120 limits.py "${bunny[@]}" --only "${networks[@]}"
  step sweep 180 "$bench" "${bunny[@]}" "${small[@]}" --sweep --only conv32 conv64 conv128 conv256 \
    convnext linear_up linear_down

  race dense 90 eager bunny --only "${dense_work[@]}"
  race eager.ops 120 eager bunny --only "${row_work[@]}" "${conv_work[@]}" "${matrix_work[@]}"
  race eager.lidar 60 eager lidar --only "${conv_work[@]}"
  race eager.float32 90 eager bunny --dtype float32 --only adaln conv64 linear_up attention train_step
  race eager.networks 120 eager bunny --only "${networks[@]}"
  race libraries.ops 240 libraries bunny --only "${conv_work[@]}"
  race libraries.lidar 120 libraries lidar --only "${conv_work[@]}"
  race libraries.float32 120 libraries bunny --dtype float32 --only conv64 train_step backbone
  race libraries.networks 240 libraries bunny --only "${networks[@]}"
  race compiled.ops 180 compiled bunny --only adaln norm_silu down_up linear_up linear_down convnext \
    convnext_train
  race compiled.networks 300 compiled bunny --only train_step decoder flow4096 flow16384
}

all_steps() {
  check_results
  measure_speed
}
