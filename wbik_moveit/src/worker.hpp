// The Python process that runs the searches, and the sockets to it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

namespace wbik_moveit {

// The worker could not be started, has died, or has stopped answering.
struct WorkerError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A file descriptor that is closed with its owner.
struct Socket {
  Socket() = default;
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();
  int fd = -1;
};

// One `python -m wbik_ros.moveit_worker`. It lives as long as any connection to it, and exits if this process dies.
class Worker {
 public:
  // The running worker of this interpreter, which all groups share. It is started if there is none.
  static std::shared_ptr<Worker> shared(const std::string& python);

  explicit Worker(const std::string& python);
  ~Worker();

  // False once it has been stopped, and in a forked child, which must not use its parent's sockets.
  bool usable() const;
  // Hands it one end of a socket pair, which it serves on a thread of its own.
  bool serve(const Socket& socket);
  // Ends the process, and says how it ended.
  std::string stop();

 private:
  Socket control_;
  pid_t parent_, pid_ = 0;
  std::atomic<bool> stopped_{false};
  std::once_flag stopping_;
  std::string ending_;
};

// A socket to a worker, for one thread at a time. Any failure stops the worker and throws a `WorkerError`.
class Connection {
 public:
  explicit Connection(std::shared_ptr<Worker> worker);

  bool usable() const { return worker_->usable(); }
  void send(const void* data, std::size_t size);
  void receive(void* data, std::size_t size, double seconds);

 private:
  [[noreturn]] void fail();

  std::shared_ptr<Worker> worker_;
  Socket socket_;
};

}  // namespace wbik_moveit
