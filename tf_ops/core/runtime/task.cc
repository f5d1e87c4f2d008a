#include "tf_ops/core/runtime/task.h"

#include <algorithm>
#include <deque>
#include <thread>

#include "tf_ops/core/runtime/interrupt.h"
#include "tf_ops/core/runtime/pool.h"

namespace parcel {
namespace {

constexpr std::chrono::milliseconds kMaxDisposeWait{250};

thread_local const void* group_of_this_thread = nullptr;

}  // namespace

void Task::RunUnlessClaimed() {
  if (claimed_.exchange(true)) return;
  const auto start = std::chrono::steady_clock::now();
  Run();
  duration_ = std::chrono::steady_clock::now() - start;
  std::lock_guard lock(mutex_);
  done_ = true;
  finished_.notify_all();
}

bool Task::WaitFor(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  return finished_.wait_for(lock, limit, [this] { return IsDone(); });
}

struct TaskGroup::State {
  using Queue = std::deque<std::shared_ptr<Task>>;

  explicit State(int max_threads) : max_threads(max_threads) {}

  // Runs `tasks` until there are none, and then takes this thread out of `count`.
  void Drain(Queue& tasks, int& count) {
    group_of_this_thread = this;
    std::unique_lock lock(mutex);
    while (!tasks.empty() && !is_closed && !pool::IsPaused()) {
      std::shared_ptr<Task> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      std::exchange(task, nullptr)->RunUnlessClaimed();
      lock.lock();
    }
    if (!tasks.empty()) {
      Queue left = std::exchange(tasks, {});
      // To free a task may take Python's lock.
      lock.unlock();
      left.clear();
      lock.lock();
    }
    --count;
    if (IsIdle()) idle.notify_all();
    group_of_this_thread = nullptr;
  }

  bool IsIdle() const { return threads == 0 && requests == 0; }

  bool WaitUntilIdle(std::chrono::milliseconds limit) {
    std::unique_lock lock(mutex);
    return idle.wait_for(lock, limit, [this] { return IsIdle(); });
  }

  const int max_threads;
  const int spare_cores = std::min(max_threads, pool::Cores() - 1);
  std::mutex mutex;
  std::condition_variable idle;
  Queue queue;
  int threads = 0;
  int requests = 0;
  bool is_closed = false;
};

TaskGroup::TaskGroup(int max_threads) : state_(std::make_shared<State>(max_threads)) {}

int TaskGroup::max_threads() const { return state_->max_threads; }

void TaskGroup::Offer(std::shared_ptr<Task> task, Threads threads) {
  std::lock_guard lock(state_->mutex);
  if (state_->threads < (threads == Threads::kAll ? state_->max_threads : state_->spare_cores)) {
    state_->threads += pool::TryRun([state = state_] { state->Drain(state->queue, state->threads); });
  }
  if (state_->threads > 0) state_->queue.push_back(std::move(task));
}

void TaskGroup::StartRequest(std::vector<std::shared_ptr<Task>> tasks) {
  std::lock_guard lock(state_->mutex);
  state_->requests += pool::TryRun([state = state_, queue = State::Queue(tasks.begin(), tasks.end())]() mutable {
    state->Drain(queue, state->requests);
  });
}

void TaskGroup::Wait(Task& task) {
  while (!task.IsDone()) {
    if (std::unique_lock lock(state_->mutex); state_->IsIdle()) {
      lock.unlock();
      task.RunUnlessClaimed();
    }
    if (!task.WaitFor(kWaitSlice)) CheckInterrupt();
  }
}

void TaskGroup::Dispose(std::initializer_list<TaskGroup*> groups, std::function<void()> free) noexcept try {
  std::vector<std::shared_ptr<State>> states;
  for (TaskGroup* group : groups) {
    std::lock_guard lock(group->state_->mutex);
    states.emplace_back(group->state_)->is_closed = true;
  }
  const auto ends_soon = [](const std::shared_ptr<State>& state) {
    return state.get() != group_of_this_thread && state->WaitUntilIdle(kMaxDisposeWait);
  };
  if (std::all_of(states.begin(), states.end(), ends_soon)) return free();
  // Not one of the pool's, which may be paused.
  std::thread([states, free = std::move(free)] {
    for (const std::shared_ptr<State>& state : states) {
      while (!state->WaitUntilIdle(std::chrono::hours(1))) continue;
    }
    free();
  }).detach();
} catch (const std::exception&) {
  // With no thread or memory left, a leak is all that is safe.
}

}  // namespace parcel
