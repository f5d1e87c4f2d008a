// The one read-ahead queue: tasks that run side by side, and whose results are taken in order.
#ifndef TF_OPS_CORE_RUNTIME_READ_AHEAD_H_
#define TF_OPS_CORE_RUNTIME_READ_AHEAD_H_

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "tf_ops/core/runtime/task.h"

namespace parcel {

// About what it takes to hand a task to another thread, with its memory, and back.
inline constexpr std::chrono::microseconds kHandOverTime{250};
// The same for a steady run of tasks on a spare core, whose thread seldom has to be woken.
inline constexpr std::chrono::microseconds kSteadyHandOverTime{40};

// It serves one thread at a time. A `Note` is what the owner wants to know of a task before it is done.
template <typename Result, typename Note = std::monostate>
class ReadAhead {
 public:
  using Work = std::function<Result()>;

  struct Entry {
    std::shared_ptr<TaskOf<Result>> task;
    Note note;
    bool is_request = false;

    Result Take() const { return task->Take(); }
  };

  explicit ReadAhead(TaskGroup& group) : group_(group) {}
  ReadAhead(const ReadAhead&) = delete;
  ~ReadAhead() { Clear(); }

  const std::deque<Entry>& entries() const { return entries_; }
  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

  // Adds work that Pop does itself.
  void PushDeferred(Work work, Note note = {}) {
    entries_.push_back({std::make_shared<TaskOf<Result>>(std::move(work)), std::move(note)});
  }

  // Adds work that is offered to other threads, unless it is the next to be wanted.
  void Push(Work work, Note note = {}) {
    PushDeferred(std::move(work), std::move(note));
    if (size() > 1) OfferLast(Threads::kAll);
  }

  // Lets other threads do the work that was just deferred.
  void OfferLast(Threads threads) { group_.Offer(entries_.back().task, threads); }

  // Adds work that waits for a server. It gets one thread of its own, at once.
  void PushRequest(Work work) { PushRequest(std::vector{std::pair(std::move(work), Note())}); }
  // The same for several parts, which that thread does in turn.
  void PushRequest(std::vector<std::pair<Work, Note>> parts) {
    std::vector<std::shared_ptr<Task>> tasks;
    for (auto& [work, note] : parts) {
      PushDeferred(std::move(work), std::move(note));
      entries_.back().is_request = true;
      tasks.push_back(entries_.back().task);
    }
    group_.StartRequest(std::move(tasks));
  }

  // The first entry, when it is done. Until then this thread does what others have not begun, up to the first request.
  // If it throws Interrupted, the entry stays.
  Entry Pop() {
    Task& first = *entries_.front().task;
    for (size_t i = 0; i < size() && !first.IsDone() && !entries_[i].is_request; ++i) {
      entries_[i].task->RunUnlessClaimed();
    }
    group_.Wait(first);
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    return entry;
  }

  // Drops all entries. Those that have begun run on.
  void Clear() {
    for (const Entry& entry : entries_) entry.task->Cancel();
    entries_.clear();
  }

 private:
  TaskGroup& group_;
  std::deque<Entry> entries_;
};

}  // namespace parcel

#endif  // TF_OPS_CORE_RUNTIME_READ_AHEAD_H_
