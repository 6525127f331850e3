#include "worker.hpp"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <map>
#include <system_error>

namespace wbik_moveit {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

void pair_up(Socket& ours, Socket& theirs) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw WorkerError("cannot open a socket to wbik's worker: " + std::generic_category().message(errno));
  ours.fd = ends[0];
  theirs.fd = ends[1];
}

}  // namespace

Socket::~Socket() {
  if (fd >= 0) close(fd);
}

std::shared_ptr<Worker> Worker::shared(const std::string& python) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Worker>> workers;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Worker> worker = workers[python].lock();
  if (!worker || !worker->usable()) workers[python] = worker = std::make_shared<Worker>(python);
  return worker;
}

Worker::Worker(const std::string& python) : parent_(getpid()) {
  Socket theirs;
  pair_up(control_, theirs);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.fd, STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);  // or it would hold the host's ports open

  // In a process group of its own, Ctrl-C does not end it before its host has finished with it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  const char* arguments[] = {python.c_str(), "-m", "wbik_ros.moveit_worker", nullptr};
  const int error = posix_spawnp(&pid_, python.c_str(), &files, &attributes, const_cast<char**>(arguments), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error) throw WorkerError("cannot run '" + python + "': " + std::generic_category().message(error));
}

Worker::~Worker() { stop(); }

bool Worker::usable() const { return !stopped_ && parent_ == getpid(); }

bool Worker::serve(const Socket& socket) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char space[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = space;
  message.msg_controllen = sizeof space;
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof(int));
  std::memcpy(CMSG_DATA(header), &socket.fd, sizeof(int));
  return sendmsg(control_.fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::string Worker::stop() {
  std::call_once(stopping_, [this] {
    stopped_ = true;
    ending_ = "has gone";
    int status = 0;
    pid_t reaped = waitpid(pid_, &status, WNOHANG);
    if (reaped == 0) {  // it is still our child, so the number is not another process's
      kill(pid_, SIGKILL);  // one that is exiting already keeps its own status
      do reaped = waitpid(pid_, &status, 0);
      while (reaped < 0 && errno == EINTR);
    }
    if (reaped == pid_)
      ending_ = WIFEXITED(status) ? "exited with code " + std::to_string(WEXITSTATUS(status))
                                  : "was ended by signal " + std::to_string(WTERMSIG(status));
  });
  return ending_;
}

Connection::Connection(std::shared_ptr<Worker> worker) : worker_(std::move(worker)) {
  Socket theirs;
  pair_up(socket_, theirs);
  if (!worker_->serve(theirs)) fail();
}

void Connection::send(const void* data, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = ::send(socket_.fd, static_cast<const char*>(data) + done, size - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) done += count;
  }
}

void Connection::receive(void* data, std::size_t size, double seconds) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  for (std::size_t done = 0; done < size;) {
    pollfd waiting{socket_.fd, POLLIN, 0};
    const int ready = poll(&waiting, 1, std::max(0, static_cast<int>((deadline - Clock::now()) / 1ms)));
    if (ready == 0) {
      worker_->stop();
      throw WorkerError("wbik's worker did not answer in time, and was ended");
    }
    const ssize_t count = ready < 0 ? -1 : recv(socket_.fd, static_cast<char*>(data) + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) fail();
    if (count > 0) done += count;
  }
}

void Connection::fail() { throw WorkerError("wbik's worker " + worker_->stop()); }

}  // namespace wbik_moveit
