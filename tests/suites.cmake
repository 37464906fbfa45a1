# The runs of espalier-tests. They are split by tag, so that `ctest -j` can balance them.
#
#   [portable]  also runs with other compilers and instruction sets
#   [host]      is about the CPU alone
#   [cuda]      needs a CUDA device on any driver, and is hidden from a plain run. So are [repeats],
#               which runs each kernel whose blocks cooperate many times, and [tilings]
#   [wgmma]     is hidden too, and has the shapes for the templates that ESPALIER_MMA=wgmma chooses
#   [standin]   needs the stand-in driver's counters, and is hidden too
#   [offsets]   likewise runs on the stand-in alone, and needs ESPALIER_POOL=0
#   [large]     needs up to 14 GB and takes minutes, so it is hidden and run by hand
#   [deep]      is hidden too, since the stand-in takes minutes over it
#   [child]     is run by another test, in a process of its own
#   [checkout]  reads files of the source tree, so a GPU's suites leave it out
#   [reports]   reads the files that users have reported, from ../shared, and is hidden
#   [sees-NAME] shows that the sanitizer NAME reports a fault, and is hidden from a plain run

# Runs the test cases that a Catch2 `spec` selects. Further arguments go to espalier_add_test.
function(espalier_add_suite back_end name spec)
  espalier_add_test(${back_end} ${name} ${ARGN} COMMAND espalier-tests --warn NoAssertions ${spec})
endfunction()

set(op_tags elementwise broadcast norm linear conv attention random)
# These ops reach the CPU's vectors only through kernels that the tags above already cover.
set(layout_tags layout reduce scales trees programs gradients order points grids cliffs)

# Whatever has none of those tags is in the suite `rest`, so that no test can be forgotten.
set(rest "~[.]~[host]")
foreach(tag IN LISTS op_tags layout_tags)
  string(APPEND rest "~[${tag}]")
endforeach()

foreach(tag IN LISTS op_tags layout_tags)
  espalier_add_suite(cpu ${tag} "[${tag}]" COST 20)
endforeach()
espalier_add_suite(cpu rest ${rest} COST 30)
# support/banner.cpp stops expressions from remembering their results, except here.
espalier_add_suite(cpu remembering "[autograd],[gradients],[programs],[trees],[random]" COST 5
                   ENVIRONMENT ESPALIER_TEST_REMEMBER=1)

# A suite for any CUDA driver. scripts/gpu-check runs the same list from this file, a name and a
# filter to a line. Further arguments apply on the stand-in alone.
set(cuda_suites ${CMAKE_BINARY_DIR}/cuda-suites.txt)
file(WRITE ${cuda_suites} "")
function(espalier_add_cuda_suite name spec)
  if(cuda-standin IN_LIST back_ends)
    espalier_add_suite(cuda-standin ${name} "${spec}~[host]" ${ARGN})
  endif()
  string(APPEND spec "~[host]~[checkout]")
  if(cuda-gpu IN_LIST back_ends)
    espalier_add_suite(cuda-gpu ${name} ${spec} COST 20)
  endif()
  file(APPEND ${cuda_suites} "${name} ${spec}\n")
endfunction()

# Without the pool each buffer is an allocation of its own, whose bounds the stand-in checks.
espalier_add_cuda_suite(rest ${rest} COST 30 ENVIRONMENT ESPALIER_POOL=0)
foreach(tag IN LISTS op_tags layout_tags)
  espalier_add_cuda_suite(${tag} "[${tag}]" COST 20 ENVIRONMENT ESPALIER_POOL=0)
endforeach()
espalier_add_cuda_suite(cuda "[cuda]" COST 20)
espalier_add_cuda_suite(repeats "[repeats]" COST 10 ENVIRONMENT ESPALIER_TEST_REPEATS=2)
espalier_add_cuda_suite(tilings "[tilings]" LONG)
espalier_add_cuda_suite(transformer-trains "[transformer-trains]" LONG)

# A random program takes seconds to compile, so all 5,000 are run by hand.
foreach(back_end IN LISTS back_ends)
  espalier_add_suite(${back_end} more-programs "[many-programs]"
                     LONG ENVIRONMENT ESPALIER_POOL=0 ESPALIER_TEST_PROGRAMS=0-249)
endforeach()

espalier_add_suite(cpu host "[host]")
set(reports ${PROJECT_SOURCE_DIR}/../shared/reports)
if(EXISTS ${reports})
  espalier_add_suite(cpu reports "[reports]" ENVIRONMENT ESPALIER_TEST_REPORTS=${reports})
else()
  espalier_skip(cpu.reports "there are no files in ${reports}")
endif()
if(ESPALIER_SANITIZE)
  set(shorter ESPALIER_TEST_OPS=2000)
endif()
espalier_add_suite(cpu deep "[deep]" COST 20 ENVIRONMENT ${shorter})

string(REPLACE "," ";" sanitizers "${ESPALIER_SANITIZE}")
foreach(sanitizer IN LISTS sanitizers)
  espalier_add_suite(cpu sees.${sanitizer} "[sees-${sanitizer}]")
endforeach()

if(cuda-standin IN_LIST back_ends)
  espalier_add_suite(cuda-standin pooled "[standin],[random],[values]")
  # Its kernels are of kinds that the other suites give to tests/nvrtc, so they have their own cache.
  espalier_add_suite(cuda-standin offsets "[offsets]"
                     ENVIRONMENT ESPALIER_POOL=0 ESPALIER_CACHE=${cuda_caches}/offsets)
  # The oldest architecture has less shared memory and no asynchronous copies.
  set(settings ESPALIER_POOL=0 ESPALIER_STANDIN_ARCH=75 ESPALIER_CACHE=${cuda_caches}/sm_75)
  espalier_add_suite(cuda-standin sm_75.products
                     "[linear][portable],[conv][portable],[attention][portable]"
                     COST 20 ENVIRONMENT ${settings})
  espalier_add_suite(cuda-standin sm_75 "[portable]" LONG ENVIRONMENT ${settings})
  # Tile shapes follow from the size of shared memory, and split-K from the multiprocessors.
  # sm_120 has as much shared memory as sm_89, which stands for it in a short run.
  set(length_120 LONG)
  foreach(architecture 89 90 120)
    set(settings ESPALIER_POOL=0 ESPALIER_STANDIN_ARCH=${architecture}
                 ESPALIER_CACHE=${cuda_caches}/sm_${architecture})
    espalier_add_suite(cuda-standin sm_${architecture}.products
                       "[rule-tilings],[linear][portable],[conv][portable],[attention][portable]"
                       ${length_${architecture}} COST 20 ENVIRONMENT ${settings})
    espalier_add_suite(cuda-standin sm_${architecture}.all-products
                       "[tilings],[linear]~[host],[conv]~[host],[attention]~[host]"
                       LONG ENVIRONMENT ${settings})
  endforeach()
  # Small inputs fill a device of one multiprocessor, and so take the tiles of large ones.
  foreach(mma mma wgmma)
    set(settings ESPALIER_POOL=0 ESPALIER_STANDIN_ARCH=90 ESPALIER_STANDIN_MULTIPROCESSORS=1
                 ESPALIER_MMA=${mma} ESPALIER_CACHE=${cuda_caches}/sm_90)
    espalier_add_suite(cuda-standin sm_90.${mma}.tall-tiles
                       "[wgmma],[linear][portable],[conv][portable],[attention][portable]"
                       COST 20 ENVIRONMENT ${settings})
    espalier_add_suite(cuda-standin sm_90.${mma}.all-tall-tiles
                       "[linear]~[host],[conv]~[host],[attention]~[host]"
                       LONG ENVIRONMENT ${settings})
  endforeach()
  set(settings ESPALIER_POOL=0 ESPALIER_STANDIN_ARCH=90 ESPALIER_MMA=wgmma
               ESPALIER_CACHE=${cuda_caches}/sm_90)
  espalier_add_suite(cuda-standin sm_90.wgmma
                     "[wgmma],[linear][portable],[conv][portable],[attention][portable]"
                     COST 20 ENVIRONMENT ${settings})
  espalier_add_suite(cuda-standin sm_90.wgmma.all-products
                     "[linear]~[host],[conv]~[host],[attention]~[host],[gradients]~[host]"
                     LONG ENVIRONMENT ${settings})
endif()

# The CPU's kernels differ with the vector width and the compiler.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  include(CheckCXXSourceRuns)
  # Where AVX2 is the best that the CPU has, the suites above have run it.
  check_cxx_source_runs([[
    #include <cpuid.h>
    int main() {
      unsigned a = 0, b, c, d;
      const bool has_avx_vnni = __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & 16);
      return !(has_avx_vnni || __builtin_cpu_supports("avx512f"));
    }]] ESPALIER_HOST_EXCEEDS_AVX2)
endif()
if(ESPALIER_HOST_EXCEEDS_AVX2)
  foreach(tag IN LISTS op_tags)
    espalier_add_suite(cpu avx2.${tag} "[${tag}]" COST 10 ENVIRONMENT ESPALIER_CPU=avx2)
  endforeach()
endif()
# These differ from one another in their products of narrow types.
file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
string(REPLACE "_" "" cpu_flags "${cpu_flags}")
foreach(set avx512bf16 avx512vnni avx512 avxvnni)
  if(cpu_flags MATCHES " ${set}(vl)?( |$)")
    espalier_add_suite(cpu ${set} "[portable],[linear],[conv]" LONG ENVIRONMENT ESPALIER_CPU=${set})
  endif()
endforeach()
espalier_add_suite(cpu generic "[portable]" COST 10 ENVIRONMENT ESPALIER_CPU=generic)

# Only the compiler that built the library can instrument kernels for its sanitizers.
find_program(ESPALIER_CLANG clang++)
if(ESPALIER_CLANG AND NOT ESPALIER_SANITIZE)
  espalier_add_suite(cpu clang "[portable]" COST 10 ENVIRONMENT ESPALIER_CXX=${ESPALIER_CLANG})
endif()
