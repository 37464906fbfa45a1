// Captured graphs, and the user objects that live as long as they do.
#include "driver/capture.hpp"
#include "driver/queue.hpp"

namespace standin {
namespace {

UserObject& object_with(CUuserObject handle, unsigned references) {
  UserObject& object = *driver().user_objects.at(handle);
  require(references > 0 && references <= object.references.size(),
          "the caller does not have that many references");
  return object;
}

void drop_references(CUuserObject handle, unsigned count) {
  auto& references = object_with(handle, count).references;
  references.resize(references.size() - count);
  if (references.empty()) driver().user_objects.remove(handle);
}

const std::shared_ptr<Graph>& finished_graph(CUgraph handle) {
  for (const auto& capture : driver().captures) {
    require(capture->graph != handle, "the graph is still being captured");
  }
  return driver().graphs.at(handle);
}

}  // namespace
}  // namespace standin

using namespace standin;

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return enter(__func__, [&] {
    current_context();
    if (flags != 0) fail(check::not_supported, "flags for a graph");
    output(handle) = driver().executables.add(*finished_graph(graph));
  });
}

// The queued work shares the graph, so its user objects outlive a launch that is in flight.
CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  return enter(__func__, [&] {
    const auto stream = stream_of(stream_handle);
    const std::shared_ptr<Graph> graph = driver().executables.at(handle);
    if (graph->context != stream->context) {
      fail(check::invalid_handle, "the graph was captured in another context");
    }
    require_uncaptured(*stream, "a graph's launch");
    const auto run = [graph] {
      for (const auto& node : graph->nodes) node();
    };
    graph->last_launch = submit(stream, run, graph->last_launch);
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return enter(__func__, [&] {
    finished_graph(handle);
    driver().graphs.remove(handle);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return enter(__func__, [&] { driver().executables.remove(handle); });
}

CUresult cuUserObjectCreate(CUuserObject* handle, void* pointer, CUhostFn destroy, unsigned count,
                            unsigned flags) {
  return enter(__func__, [&] {
    CUuserObject& result = output(handle);
    require(destroy && count > 0, "there must be a destructor and a reference");
    require(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, "the flags must be NO_DESTRUCTOR_SYNC");
    const std::shared_ptr<void> life(pointer, [destroy](void* own) { call_back(destroy, own); });
    result = driver().user_objects.add({std::vector(count, life)});
  });
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
  return enter(__func__, [&] { drop_references(handle, count); });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count,
                                 unsigned flags) {
  return enter(__func__, [&] {
    require(count > 0 && flags <= CU_GRAPH_USER_OBJECT_MOVE, "a count of 0, or unknown flags");
    const UserObject& object = object_with(handle, flags == 0 ? 1 : count);
    driver().graphs.at(graph)->user_objects.push_back(object.references.front());
    if (flags != 0) drop_references(handle, count);
  });
}
