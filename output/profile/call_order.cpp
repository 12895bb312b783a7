#include "output/profile/call_order.h"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <functional>

#include "base/hash_map.h"

namespace forerun {
namespace {

// A position in CallGraph::functions.
using Vertex = uint32_t;

struct Call {
  Vertex caller;
  Vertex callee;
  uint64_t count;
};

// Functions, and each one's calls, are sorted by name, which settles every tie below.
struct CallGraph {
  std::vector<Name> functions;
  std::vector<std::vector<Call>> calls;
};

using CallSums = HashMap<std::pair<Name, Name>, uint64_t>;

void sum_calls(const ProfileNode& caller, HashMap<Name, Vertex>& vertices, CallSums& sums) {
  for (const auto& [key, callee] : caller.children()) {
    vertices.try_emplace(callee.function());
    if (!caller.is_root()) {
      const bool is_sampled = caller.samples() != nullptr && callee.samples() != nullptr;
      sums[{caller.function(), callee.function()}] += is_sampled ? call_count(callee) : 0;
    }
    sum_calls(callee, vertices, sums);
  }
}

CallGraph call_graph_of(const ProfileNode& root, uint64_t cold_count) {
  HashMap<Name, Vertex> vertices;
  CallSums sums;
  sum_calls(root, vertices, sums);
  CallGraph graph{{}, std::vector<std::vector<Call>>(vertices.size())};
  for (const auto& [name, vertex] : vertices) graph.functions.push_back(name);
  std::ranges::sort(graph.functions, {}, &FunctionName::text);
  for (Vertex vertex = 0; const Name name : graph.functions) vertices[name] = vertex++;
  for (const auto& [names, count] : sums) {
    if (cold_count > 0 && count <= cold_count) continue;
    const Vertex caller = vertices[names.first];
    graph.calls[caller].push_back({caller, vertices[names.second], count});
  }
  for (std::vector<Call>& calls : graph.calls) std::ranges::sort(calls, {}, &Call::callee);
  return graph;
}

// Tarjan's strongly connected components, callees first.
std::vector<std::vector<Vertex>> cycles_of(const CallGraph& graph) {
  constexpr uint32_t kUnvisited = 0;
  constexpr uint32_t kDone = UINT32_MAX;
  struct Visit {
    Vertex vertex;
    uint32_t lowest;
    size_t next_call = 0;
  };
  std::vector<std::vector<Vertex>> cycles;
  std::vector<uint32_t> numbers(graph.functions.size(), kUnvisited);
  std::vector<Vertex> unassigned;
  std::vector<Visit> path;
  uint32_t visited = 0;
  const auto reach = [&](Vertex vertex) {
    if (numbers[vertex] == kUnvisited) {
      numbers[vertex] = ++visited;
      unassigned.push_back(vertex);
      path.push_back({vertex, visited});
    } else if (!path.empty()) {
      path.back().lowest = std::min(path.back().lowest, numbers[vertex]);
    }
  };
  for (Vertex start = 0; start < numbers.size(); ++start) {
    for (reach(start); !path.empty();) {
      const Visit visit = path.back();
      if (visit.next_call < graph.calls[visit.vertex].size()) {
        reach(graph.calls[visit.vertex][path.back().next_call++].callee);
        continue;
      }
      path.pop_back();
      if (!path.empty()) path.back().lowest = std::min(path.back().lowest, visit.lowest);
      if (visit.lowest != numbers[visit.vertex]) continue;
      std::vector<Vertex>& cycle = cycles.emplace_back();
      for (; numbers[visit.vertex] != kDone; unassigned.pop_back()) {
        cycle.push_back(unassigned.back());
        numbers[unassigned.back()] = kDone;
      }
    }
  }
  return cycles;
}

// Keeps a spanning tree of the cycle's hottest calls, and orders its members by those alone.
std::vector<Vertex> order_by_hottest_calls(const CallGraph& graph, std::span<const Vertex> cycle) {
  HashMap<Vertex, size_t> positions;
  for (size_t position = 0; const Vertex member : cycle) positions[member] = position++;
  std::vector<Call> calls;
  for (const Vertex member : cycle) {
    std::ranges::copy_if(graph.calls[member], std::back_inserter(calls),
                         [&](const Call& call) { return positions.contains(call.callee); });
  }
  std::ranges::stable_sort(calls, std::greater(), &Call::count);

  boost::disjoint_sets_with_storage<> joined(cycle.size());
  HashMap<Vertex, std::vector<Vertex>> kept_callees;
  HashMap<Vertex, unsigned> waiting_for;
  for (const Call& call : calls) {
    const size_t caller_set = joined.find_set(positions[call.caller]);
    const size_t callee_set = joined.find_set(positions[call.callee]);
    if (caller_set == callee_set) continue;
    joined.link(caller_set, callee_set);
    kept_callees[call.caller].push_back(call.callee);
    ++waiting_for[call.callee];
  }

  std::vector<Vertex> order;
  for (const Call& call : calls) {
    if (waiting_for.try_emplace(call.caller).second) order.push_back(call.caller);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    std::vector<Vertex>& callees = kept_callees[order[next]];
    std::ranges::sort(callees);
    for (const Vertex callee : callees) {
      if (--waiting_for[callee] == 0) order.push_back(callee);
    }
  }
  return order;
}

}  // namespace

uint64_t call_count(const ProfileNode& callee) {
  return std::max(callee.parent()->samples()->calls_to(callee.call_site(), callee.function()),
                  callee.samples()->estimated_entries());
}

std::vector<Name> top_down_order(const ProfileNode& root, uint64_t cold_count, bool sorts_cycles) {
  const CallGraph graph = call_graph_of(root, cold_count);
  std::vector<std::vector<Vertex>> cycles = cycles_of(graph);
  std::ranges::reverse(cycles);
  std::vector<Name> order;
  for (std::vector<Vertex>& cycle : cycles) {
    if (sorts_cycles && cycle.size() > 1) {
      cycle = order_by_hottest_calls(graph, cycle);
    } else {
      std::ranges::reverse(cycle);
    }
    for (const Vertex member : cycle) order.push_back(graph.functions[member]);
  }
  return order;
}

}  // namespace forerun
