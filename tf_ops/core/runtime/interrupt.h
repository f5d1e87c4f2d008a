// How long work and long waits end early: at a signal, or when their caller is cancelled.
#ifndef TF_OPS_CORE_RUNTIME_INTERRUPT_H_
#define TF_OPS_CORE_RUNTIME_INTERRUPT_H_

#include <chrono>
#include <exception>
#include <functional>
#include <mutex>

namespace parcel {

// It only unwinds the native code. What a signal's handler raised reaches Python by itself, even if this is dropped.
struct Interrupted : std::exception {
  const char* what() const noexcept override { return "the work was interrupted, or Python is exiting"; }
};

inline constexpr std::chrono::milliseconds kWaitSlice{100};

// For a wait that has lasted another kWaitSlice. Throws Interrupted if it should end.
void CheckInterrupt();

// While it lives, the waits of this thread also end once `is_cancelled` says so.
class CancellationScope {
 public:
  explicit CancellationScope(std::function<bool()> is_cancelled);
  CancellationScope(const CancellationScope&) = delete;
  ~CancellationScope();

 private:
  friend void CheckInterrupt();

  const std::function<bool()> is_cancelled_;
  const CancellationScope* const outer_;
};

// Locks a timed mutex whose holder may be waiting for a server.
template <typename Mutex>
std::unique_lock<Mutex> LockInterruptibly(Mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);  // GCC 12's ThreadSanitizer does not see a timed lock.
  while (!lock && !lock.try_lock_for(kWaitSlice)) CheckInterrupt();
  return lock;
}

}  // namespace parcel

#endif  // TF_OPS_CORE_RUNTIME_INTERRUPT_H_
