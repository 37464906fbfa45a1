// Dtypes, shapes, devices, settings and measurements. See released.cpp.
#pragma once

#include "operands.hpp"

inline void values(es::Int3 i, es::Float3 f, const es::CompileError& error) {
  using D = es::DType;
  are<D>(D::boolean, D::uint8, D::int8, D::int32, D::int64, D::float16, D::bfloat16, D::float32);
  are<D>(es::boolean, es::uint8, es::int8, es::int32, es::int64, es::float16, es::bfloat16);
  static_assert(es::is_floating(es::float32) && es::size_of(es::float32) == 4);
  are<es::Shape>(es::Shape(), es::Shape{2, 3}, Sizes(), shape.slice(1), shape.slice(0, 1),
                 shape.with(0, 1), shape.join(shape));
  are<std::int64_t>(es::Shape::kMaxRank, shape.rank(), shape.size(), shape.numel(), shape[-1],
                    *shape.begin(), shape.end() - shape.begin(), i.x, i.y, i.z, i[0], i.volume());
  are<es::Int3>(es::Int3(), 1, es::Int3{1, 2, 3});
  are<es::Float3>(es::Float3(), f.x, f.y, f.z, f[0], es::Float3{1, 2, 3});
  are<es::Dims>(es::Dims(), 1, es::Dims{0, -1}, es::Dims().values(), shape);
  es::TensorOptions options;
  are<es::TensorOptions>(options.dtype, options.device, es::TensorOptions{es::int8, device});
  using R = es::Reduction;
  exist(R::sum, R::mean, R::prod, R::max, R::min, R::first, es::Channels::last,
        es::Channels::first);
  are<bool>(shape == es::Shape(), i == 1, device == es::Device());
  are<Text>(to_string(es::int8), to_string(shape), to_string(i), to_string(f), to_string(device));
  out << es::int8 << shape << i << device;
  are<std::runtime_error>(es::Error("what"));
  are<es::Error>(error, es::CompileError("summary", error.log(), error.source_path()));
}

inline void devices(void* stream) {
  are<es::Device>(es::Device("cuda:1"), es::Device::cpu(), es::Device::cuda(), es::Device::cuda(1),
                  es::default_device());
  are<int>(device.is_cpu(), device.is_cuda(), device.index(), es::cuda_is_available(),
           es::cuda_device_count());
  are<Text>(es::cuda_unavailable_reason(), es::device_name(device));
  es::synchronize(device);
  const es::CudaStreamGuard guard(device, es::current_cuda_stream(device));
  es::CudaGraph().replay();
  es::CudaGraph(device, [] {}).replay();
  es::set_cuda_allocator(device,
                         es::CudaAllocator{.allocate = [&](std::size_t, void*) { return stream; },
                                           .deallocate = [](void*, void*) {}});
  es::cuda_empty_cache(device);
  es::cuda_memory_stats(device);
}

inline void settings(const es::KernelEvent& event, es::Stats stats = es::stats()) {
  using A = es::ConvAlgorithm;
  exist(A::automatic, A::implicit_gemm, to_string(A::gather_scatter));
  es::config::set_conv_algorithm(es::config::conv_algorithm());
  es::config::set_conv_algorithm("spconv");
  es::config::set_tuning(es::config::tuning());
  es::config::set_allow_tf32(es::config::allow_tf32());
  are<std::int64_t>(stats.launches, stats.compiles, stats.map_builds);
  es::Profile profile;
  profile.stop();
  profile.export_chrome_trace(profile.table());
  are<std::vector<es::KernelEvent>>(profile.events());
  exist(event.name, event.device, event.thread, event.start, event.duration, event.bytes);
}
