// Tasks, and the group of them that belongs to one reader.
#ifndef TF_OPS_CORE_RUNTIME_TASK_H_
#define TF_OPS_CORE_RUNTIME_TASK_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace parcel {

// Work that is done once, by the first thread to ask. No thread is promised, so its owner may be that one.
class Task {
 public:
  virtual ~Task() = default;

  void RunUnlessClaimed();
  // Keeps it from running, unless it has begun. Nobody may wait for it afterwards.
  void Cancel() { claimed_ = true; }

  bool IsDone() const { return done_; }
  // Returns whether it is done.
  bool WaitFor(std::chrono::milliseconds limit);
  // How long it ran, once it is done.
  std::chrono::steady_clock::duration duration() const { return duration_; }

 private:
  virtual void Run() = 0;

  std::atomic<bool> claimed_ = false;
  std::atomic<bool> done_ = false;
  std::chrono::steady_clock::duration duration_{};
  std::mutex mutex_;
  std::condition_variable finished_;
};

template <typename Result>
class TaskOf : public Task {
 public:
  explicit TaskOf(std::function<Result()> work) : work_(std::move(work)) {}

  // Once it is done: what the work returned, or threw.
  Result Take() {
    if (error_) std::rethrow_exception(error_);
    return std::move(*result_);
  }

 private:
  void Run() override {
    try {
      result_ = std::exchange(work_, nullptr)();
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  std::function<Result()> work_;
  std::optional<Result> result_;
  std::exception_ptr error_;
};

// How many threads some work may have. More than there are cores suits work that may wait for a disk.
enum class Threads { kAll, kSpareCores };

// Runs one owner's tasks on the pool. They may refer to the owner, which must then be freed through Dispose.
class TaskGroup {
 public:
  explicit TaskGroup(int max_threads);

  int max_threads() const;
  // Queues a task for one of `max_threads` threads. With kSpareCores, it starts none that would take the caller's core.
  void Offer(std::shared_ptr<Task> task, Threads threads = Threads::kAll);
  // Runs tasks that mostly wait, one after the other, on a thread that does not count against `max_threads`.
  void StartRequest(std::vector<std::shared_ptr<Task>> tasks);
  // Returns when the task is done, and runs it here only if no other thread will. Throws Interrupted.
  void Wait(Task& task);

  // Starts no more tasks of `groups`, and calls `free` once none is running. It never waits long, and never calls
  // `free` on a thread of theirs: a task may be waiting for a silent server, or be where Python's collector runs.
  static void Dispose(std::initializer_list<TaskGroup*> groups, std::function<void()> free) noexcept;

 private:
  struct State;

  const std::shared_ptr<State> state_;
};

// Frees an object whose member `tasks` is its group.
struct DisposeOfOwner {
  template <typename Owner>
  void operator()(Owner* owner) const {
    TaskGroup::Dispose({&owner->tasks}, [owner] { delete owner; });
  }
};

template <typename Owner>
using TaskOwnerPtr = std::unique_ptr<Owner, DisposeOfOwner>;

}  // namespace parcel

#endif  // TF_OPS_CORE_RUNTIME_TASK_H_
