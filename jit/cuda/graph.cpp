// `CudaGraph`, which captures work on a private stream, for callers that have no stream of their
// own.
#include <utility>

#include "cuda/cuda_backend.hpp"
#include "cuda/gpu.hpp"
#include "ir/graph_inputs.hpp"

namespace espalier {
namespace detail::cuda {

struct CapturedGraph {
  explicit CapturedGraph(Gpu& owner) : gpu(owner) {}
  CapturedGraph(const CapturedGraph&) = delete;
  ~CapturedGraph() {
    if (executable != nullptr) graph_driver().destroy_executable(executable);
    Captures::collect();
  }

  void record(const std::function<void()>& work) {
    const GraphDriver& api = graph_driver();
    const CurrentContext current(gpu.context);
    const PrivateStream stream;
    const CudaStreamGuard guard(gpu.device, stream.handle());
    Driver::Handle graph = nullptr;
    driver().check(api.begin_capture(stream.handle(), api.kThreadLocalMode), "beginning a capture");
    ir::GraphInputs* const outer = std::exchange(ir::GraphInputs::capturing, &inputs);
    try {
      const std::shared_ptr<Capture> capture = gpu.captures.of(stream.handle());
      work();
      buffers = capture->buffers();
      ir::GraphInputs::capturing = outer;
    } catch (...) {
      ir::GraphInputs::capturing = outer;
      if (api.end_capture(stream.handle(), &graph) == 0) api.destroy_graph(graph);
      throw;
    }
    driver().check(api.end_capture(stream.handle(), &graph), "ending a capture");
    const OutsideCapture outside;
    const Driver::Result result = api.instantiate(&executable, graph, 0);
    api.destroy_graph(graph);
    driver().check(result, "instantiating a graph");
  }

  Gpu& gpu;
  Driver::Handle executable = nullptr;
  std::vector<BufferUse> buffers;
  ir::GraphInputs inputs;
};

}  // namespace detail::cuda

CudaGraph::CudaGraph(Device device, const std::function<void()>& work) {
  detail::cuda::Gpu& gpu = detail::cuda::gpu_of("CudaGraph", device);
  if (!work) detail::fail("CudaGraph", "the function to capture is empty");
  gpu.refuse_capture("another capture");
  auto graph = std::make_shared<detail::cuda::CapturedGraph>(gpu);
  graph->record(work);
  graph_ = std::move(graph);
}

void CudaGraph::replay() const {
  if (!graph_) detail::fail("replay", "the CudaGraph was default-constructed or moved from");
  graph_->gpu.refuse_capture("a replay");
  if (!graph_->inputs.are_current()) {
    detail::fail("replay",
                 "a parameter or a buffer that the graph reads has been given a new value since "
                 "the capture, as by "
                 "an optimiser's step, assign or load, and the graph has the old one: capture it "
                 "again, or export the "
                 "parameter first and change it in place with eval_into");
  }
  graph_->gpu.submit("replaying a graph", graph_->buffers, [&](void* stream) {
    return detail::cuda::graph_driver().launch(graph_->executable, stream);
  });
}

}  // namespace espalier
