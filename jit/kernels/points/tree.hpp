// A bounding volume hierarchy over each item's points, and the searches in it.
//
// The points are sorted along a Morton curve and cut into leaves of `kLeaf`. A node is a range of
// an item's leaves, and its children are the two halves of that range, so the tree needs no
// pointers. A point that is not finite is never found.
#pragma once

#include "kernels/coords/entry.hpp"

namespace espalier::kernels {

constexpr int kLeaf = 16;
/// Deeper than any tree of 2³¹ points.
constexpr int kTreeDepth = 32;

ES_FN float far_away() { return bit_cast<float>(0x7f800000); }

struct alignas(16) TreePoint {
  float at[3];
  int row;

  ES_FN bool is_finite() const { return (at[0] - at[0]) + (at[1] - at[1]) + (at[2] - at[2]) == 0; }
  /// All distances are squared.
  ES_FN float distance_to(const TreePoint& other) const {
    const float x = at[0] - other.at[0], y = at[1] - other.at[1], z = at[2] - other.at[2];
    return x * x + y * y + z * z;
  }
};

ES_FN TreePoint point_at(const float* points, i64 row) {
  return {{points[3 * row], points[3 * row + 1], points[3 * row + 2]}, int(row)};
}

struct Box {
  float low[3], high[3];
  int lowest_row;

  ES_FN static Box empty() {
    return {
        {far_away(), far_away(), far_away()}, {-far_away(), -far_away(), -far_away()}, 0x7fffffff};
  }
  ES_FN void include(const float (&from)[3], const float (&to)[3], int row) {
    lowest_row = smaller(lowest_row, row);
    ES_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = smaller(low[axis], from[axis]);
      high[axis] = to[axis] > high[axis] ? to[axis] : high[axis];
    }
  }
  /// It is rounded as a distance to a point is, and so is never more than one to a point inside.
  ES_FN float distance_to(const TreePoint& point) const {
    TreePoint nearest;
    ES_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float below = smaller(point.at[axis], high[axis]);
      nearest.at[axis] = below > low[axis] ? below : low[axis];
    }
    return nearest.distance_to(point);
  }
};

/// The leaves from `first` up to `last`.
struct TreeNode {
  int first, last;

  ES_FN bool is_leaf() const { return last - first == 1; }
  ES_FN int middle() const { return (first + last) / 2; }
  ES_FN TreeNode child(int side) const {
    return side == 0 ? TreeNode{first, middle()} : TreeNode{middle(), last};
  }
  /// No two nodes of a tree have the same middle, unless one is a leaf.
  ES_FN int number() const { return is_leaf() ? 2 * first : 2 * middle() - 1; }
};

/// One item's tree.
struct Tree {
  const TreePoint* points;
  int count;
  /// Where its nodes start in an array for all items, which has 2 · (points / `kLeaf` + items).
  i64 base;

  ES_FN Tree(const TreePoint* all, const int* starts, i64 item)
      : points(all + starts[item]),
        count(starts[item + 1] - starts[item]),
        base(2 * (starts[item] / kLeaf + item)) {}

  ES_FN TreeNode root() const { return {0, (count + kLeaf - 1) / kLeaf}; }
  ES_FN int end_of(TreeNode node) const { return int(smaller<i64>(i64(node.last) * kLeaf, count)); }
};

/// The cube that an item's curve fills.
struct CurveFrame {
  float low[3], side;
};

/// Each index frames one item, from a sample of its points. The frame is a few times as wide as
/// most of those, so a stray point far away cannot squeeze all the others into one cell.
struct FrameItems {
  ES_TASK(FrameItems, "points/tree.hpp");
  const float* points;
  const int* starts;
  CurveFrame* frames;

  ES_FN void operator()(i64 item) const {
    constexpr int kSamples = 64, kWidths = 32;
    const i64 rows = starts[item + 1] - starts[item], taken = smaller<i64>(rows, kSamples);
    CurveFrame frame{};
    for (int axis = 0; axis < 3; ++axis) {
      float sorted[kSamples];
      int count = 0;
      for (i64 i = 0; i < taken; ++i) {
        const TreePoint point = point_at(points, starts[item] + i * rows / taken);
        if (!point.is_finite()) continue;
        int at = count++;
        for (; at > 0 && sorted[at - 1] > point.at[axis]; --at) sorted[at] = sorted[at - 1];
        sorted[at] = point.at[axis];
      }
      // Repeats, such as padding, say nothing of the cloud's size.
      int distinct = 0;
      for (int i = 0; i < count; ++i) {
        if (i == 0 || sorted[i] != sorted[i - 1]) sorted[distinct++] = sorted[i];
      }
      if (distinct == 0) break;
      const float width = kWidths * (sorted[distinct - 1 - distinct / 8] - sorted[distinct / 8]);
      frame.low[axis] = sorted[distinct / 2];
      frame.side = width > frame.side ? width : frame.side;
    }
    for (float& low : frame.low) low -= frame.side / 2;
    frames[item] = frame;
  }
};

/// A point outside its item's frame goes to the nearest cell.
struct CurveEntries {
  ES_TASK(CurveEntries, "points/tree.hpp");
  const float* points;
  const CurveFrame* frames;
  const int* item_of;
  Entry* entries;

  ES_FN void operator()(i64 row) const {
    constexpr float kCells = 1 << 20;
    const CurveFrame& frame = frames[item_of[row]];
    const auto cell = [&](int axis) {
      const float place = (points[3 * row + axis] - frame.low[axis]) / frame.side * kCells;
      return place > 0 ? u32(smaller(place, kCells - 1)) : 0;
    };
    entries[row] = {interleave_bits(cell(0), cell(1), cell(2)), item_of[row], int(row)};
  }
};

struct ListTreePoints {
  ES_TASK(ListTreePoints, "points/tree.hpp");
  const float* points;
  const Entry* sorted;
  TreePoint* listed;

  ES_FN void operator()(i64 at) const { listed[at] = point_at(points, sorted[at].row); }
};

/// Each index is a place for a leaf. One launch bounds the leaves, and a second the node that has
/// each leaf as its middle.
struct BoundNodes {
  ES_TASK(BoundNodes, "points/tree.hpp");
  const TreePoint* points;
  const int* starts;
  i64 items;
  bool leaves;
  Box* boxes;

  ES_FN void operator()(i64 index) const {
    const i64 item =
        partition_point(1, items, [&](i64 i) { return starts[i] / kLeaf + i <= index; }) - 1;
    const Tree tree(points, starts, item);
    const int leaf = int(index - tree.base / 2);
    TreeNode node = tree.root();
    if (leaf >= node.last || (!leaves && leaf == 0)) return;
    Box box = Box::empty();
    if (leaves) {
      node = {leaf, leaf + 1};
      for (int i = leaf * kLeaf; i < tree.end_of(node); ++i) {
        const TreePoint& point = tree.points[i];
        if (point.is_finite()) box.include(point.at, point.at, point.row);
      }
    } else {
      while (node.middle() != leaf) node = node.child(leaf > node.middle());
      for (int i = node.first; i < node.last; ++i) {
        const Box& part = boxes[tree.base + 2 * i];
        box.include(part.low, part.high, part.lowest_row);
      }
    }
    boxes[tree.base + node.number()] = box;
  }
};

/// Lists the `k` nearest points of each query's item that are nearer than `limit`, with the lower
/// row first in a tie, and -1 where there are too few. The queries come in the order of `sorted`,
/// so that adjacent ones visit the same nodes. `distances` is working memory.
struct FindNearest {
  ES_TASK(FindNearest, "points/tree.hpp");
  const TreePoint* points;
  const Box* boxes;
  const int* starts;
  const float* queries;
  const Entry* sorted;
  int k;
  float limit;
  int* rows;
  float* distances;

  ES_FN void operator()(i64 index) const {
    const TreePoint query = point_at(queries, sorted[index].row);
    const Tree tree(points, starts, sorted[index].item);
    int* const best_rows = rows + i64(query.row) * k;
    float* const best = distances + index * k;
    for (int i = 0; i < k; ++i) best_rows[i] = -1, best[i] = limit;
    if (tree.count == 0 || !query.is_finite()) return;

    float worst = limit;
    const auto offer = [&](const TreePoint& point) {
      const float distance = point.distance_to(query);
      const auto beats = [&](int i) {
        return distance < best[i] || (distance == best[i] && point.row < best_rows[i]);
      };
      if (!(distance <= worst) || !beats(k - 1)) return;
      int at = k - 1;
      for (; at > 0 && beats(at - 1); --at)
        best[at] = best[at - 1], best_rows[at] = best_rows[at - 1];
      best[at] = distance;
      best_rows[at] = point.row;
      worst = best[k - 1];
    };

    struct Pending {
      TreeNode node;
      float distance;
      int lowest_row;
    } stack[kTreeDepth];
    // Comparing rows too keeps a search among many equal points short.
    const auto may_have_better = [&](const Pending& box) {
      return box.distance < worst || (box.distance == worst && box.lowest_row < best_rows[k - 1]);
    };
    stack[0] = {tree.root(), 0, 0};
    for (int size = 1; size > 0;) {
      Pending top = stack[--size];
      while (may_have_better(top) && !top.node.is_leaf()) {
        const auto visit = [&](int side) {
          const Box& box = boxes[tree.base + top.node.child(side).number()];
          return Pending{top.node.child(side), box.distance_to(query), box.lowest_row};
        };
        const Pending left = visit(0), right = visit(1);
        stack[size++] = left.distance <= right.distance ? right : left;
        top = left.distance <= right.distance ? left : right;
      }
      if (!may_have_better(top)) continue;
      for (int i = top.node.first * kLeaf; i < tree.end_of(top.node); ++i) offer(tree.points[i]);
    }
  }
};

/// A node's point that is farthest from all the samples so far.
struct Farthest {
  float distance;
  int row;

  ES_FN bool beats(const Farthest& other) const {
    return distance > other.distance || (distance == other.distance && row < other.row);
  }
};

/// Each index samples one item. A new sample can bring a node's points nearer only if it is nearer
/// to the node's box than that node's farthest point was, so most of the tree is skipped.
struct SampleFarthest {
  ES_TASK(SampleFarthest, "points/tree.hpp");
  const TreePoint* points;
  const Box* boxes;
  const int* starts;
  const float* given;
  i64 samples;
  /// Working memory: each point's distance to the samples, or -1 if it cannot be taken.
  float* distances;
  Farthest* farthest;
  i64* rows;

  /// Takes the sample into account. Without one, it starts every point at an infinite distance.
  ES_FN void update(const Tree& tree, float* own, const TreePoint* sample) const {
    struct Pending {
      TreeNode node;
      bool opened;
    } stack[2 * kTreeDepth];
    stack[0] = {tree.root(), false};
    for (int size = 1; size > 0;) {
      const auto [node, opened] = stack[--size];
      Farthest& result = farthest[tree.base + node.number()];
      if (opened) {
        const Farthest left = farthest[tree.base + node.child(0).number()],
                       right = farthest[tree.base + node.child(1).number()];
        result = right.beats(left) ? right : left;
      } else if (sample != nullptr &&
                 boxes[tree.base + node.number()].distance_to(*sample) > result.distance) {
        continue;
      } else if (node.is_leaf()) {
        Farthest found{-1, -1};
        for (int i = node.first * kLeaf; i < tree.end_of(node); ++i) {
          const TreePoint point = tree.points[i];
          if (sample == nullptr)
            own[i] = point.is_finite() ? far_away() : -1;
          else
            own[i] = point.row == sample->row ? -1 : smaller(own[i], point.distance_to(*sample));
          if (Farthest{own[i], point.row}.beats(found)) found = {own[i], point.row};
        }
        result = found;
      } else {
        stack[size++] = {node, true};
        stack[size++] = {node.child(0), false};
        stack[size++] = {node.child(1), false};
      }
    }
  }

  ES_FN void operator()(i64 item) const {
    const Tree tree(points, starts, item);
    float* const own = distances + starts[item];
    if (tree.count > 0) update(tree, own, nullptr);
    for (i64 i = 0; i < samples; ++i) {
      const int row = tree.count > 0 ? farthest[tree.base + tree.root().number()].row : -1;
      rows[item * samples + i] = row;
      if (row < 0) continue;
      const TreePoint sample = point_at(given, row);
      update(tree, own, &sample);
    }
  }
};

}  // namespace espalier::kernels
