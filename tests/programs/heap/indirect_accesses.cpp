// Allocates buffer_idle, and for each argument a buffer_NAME that only use_NAME accesses, in a way
// that is no plain load or store of run-ahead. Prints "used NAME" unless the host lacks a feature.

#include <fcntl.h>
#include <immintrin.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <new>
#include <string>

namespace {

constexpr size_t kBufferBytes = 16 << 20, kIdleBytes = 1 << 30, kBlockBytes = 64 << 10;
constexpr size_t kPageBytes = 4096;
constexpr clock_t kCpuTimePerBuffer = CLOCKS_PER_SEC / 12;

char* volatile idle;
volatile long sink;

// Returns false as soon as `access` does.
bool repeat(const auto& access) {
  for (const clock_t end = clock() + kCpuTimePerBuffer; clock() < end;) {
#pragma clang loop unroll(disable)
    for (int count = 0; count < 20; ++count) {
      if (!access()) return false;
    }
  }
  return true;
}

bool is_whole_block(long result) { return result == static_cast<long>(kBlockBytes); }
int create_memory_file() { return memfd_create("blocks", 0); }

int create_direct_file() { return open(".", O_TMPFILE | O_RDWR | O_DIRECT, 0600); }

// rbx is callee-saved, and no other register points to the buffer.
#define REPEAT_INSTRUCTION(setup, instruction, buffer)                              \
  repeat([buffer] {                                                                 \
    asm volatile(setup "; mov $20000, %%ecx; 1: " instruction "; dec %%ecx; jnz 1b" \
                 :                                                                  \
                 : "b"(buffer)                                                      \
                 : "rax", "rcx", "xmm0", "xmm1", "xmm2", "memory", "cc");           \
    return true;                                                                    \
  })

bool use_no_rule(char* buffer) { return REPEAT_INSTRUCTION("", "aesenc (%%rbx), %%xmm0", buffer); }

bool use_unsupported(char* buffer) {
  return REPEAT_INSTRUCTION("xor %%eax, %%eax", "btc %%eax, (%%rbx)", buffer);
}

bool use_unknown_index(char* buffer) {
  return REPEAT_INSTRUCTION("pxor %%xmm1, %%xmm1", "movq %%xmm1, %%rax; mov (%%rbx,%%rax), %%rax",
                            buffer);
}

bool use_unknown_pointer(char* buffer) {
  return REPEAT_INSTRUCTION("movq %%rbx, %%xmm1", "movq %%xmm1, %%rax; mov (%%rax), %%rax", buffer);
}

bool use_masked_load(char* buffer) {
  return __builtin_cpu_supports("avx2") &&
         REPEAT_INSTRUCTION("vpcmpeqd %%xmm1, %%xmm1, %%xmm1", "vpmaskmovd (%%rbx), %%xmm1, %%xmm0",
                            buffer);
}

#define ALL_LANES "vpcmpeqd %%xmm2, %%xmm2, %%xmm2; "

bool use_gather(char* buffer) {
  return __builtin_cpu_supports("avx2") &&
         REPEAT_INSTRUCTION("vpxor %%xmm1, %%xmm1, %%xmm1",
                            ALL_LANES "vpgatherdd %%xmm2, (%%rbx,%%xmm1,4), %%xmm0", buffer);
}

bool use_pointers_in_memory(char* buffer) {
  static char* pointers[2];
  pointers[0] = pointers[1] = buffer;
  char** table = pointers;
  return __builtin_cpu_supports("avx2") &&
         REPEAT_INSTRUCTION(
             "", ALL_LANES "vmovdqu (%%rbx), %%xmm1; vpgatherqq %%xmm2, (,%%xmm1,1), %%xmm0",
             table);
}

bool use_pointers_in_register(char* buffer) {
  return __builtin_cpu_supports("avx2") &&
         REPEAT_INSTRUCTION("vmovq %%rbx, %%xmm1; vpbroadcastq %%xmm1, %%xmm1",
                            ALL_LANES "vpgatherqq %%xmm2, (,%%xmm1,1), %%xmm0", buffer);
}

bool use_scatter(char* buffer) {
  return __builtin_cpu_supports("avx512vl") &&
         REPEAT_INSTRUCTION(
             "vpxor %%xmm1, %%xmm1, %%xmm1",
             "kxnorw %%k1, %%k1, %%k1; vpscatterdd %%xmm0, (%%rbx,%%xmm1,4) %{%%k1%}", buffer);
}

// Runs `setup`, and then `body` in a loop, from anonymous memory.
bool run_generated_code(const std::string& setup, const std::string& body, char* argument) {
  using namespace std::string_literals;
  // push %rbx; setup; xor %edi, %edi; mov $65536, %ecx; 1: body; dec %ecx; jnz 1b; pop %rbx; ret
  const std::string code = '\x53' + setup + "\x31\xff\xb9\0\0\x01\0"s + body + "\xff\xc9\x75" +
                           static_cast<char>(-4 - body.size()) + "\x5b\xc3";
  void* page = mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return false;
  std::memcpy(page, code.data(), code.size());
  // Inverted, so that no register of the caller points to the buffer.
  const uintptr_t inverted = ~reinterpret_cast<uintptr_t>(argument);
  return repeat([=] { return reinterpret_cast<void (*)(uintptr_t)>(page)(inverted), true; });
}

bool use_generated_code(char* buffer) {
  // mov %rdi, %rbx; not %rbx; and then mov (%rbx), %rax
  return run_generated_code("\x48\x89\xfb\x48\xf7\xd3", "\x48\x8b\x03", buffer);
}

bool use_embedded_address(char* buffer) {
  std::string load = "\x48\xa1";  // movabs ADDRESS, %rax
  load.append(reinterpret_cast<const char*>(&buffer), sizeof buffer);
  return run_generated_code("", load, nullptr);
}

bool use_getrandom(char* buffer) {
  return repeat([=] { return syscall(SYS_getrandom, buffer, kBlockBytes, 0) > 0; });
}

// The buffer is the last of many elements.
bool use_writev(char* buffer) {
  static char byte;
  static iovec vectors[600];
  for (iovec& vector : vectors) vector = {&byte, 1};
  vectors[std::size(vectors) - 1] = {buffer, kBlockBytes};
  const int file = create_memory_file();
  return repeat([=] { return pwritev(file, vectors, std::size(vectors), 0) > 0; });
}

bool transfer_messages(char* buffer, const auto& transfer) {
  int sockets[2];
  iovec vector{buffer, kBlockBytes};
  mmsghdr message{.msg_hdr = {.msg_iov = &vector, .msg_iovlen = 1}};
  return socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) == 0 &&
         repeat([&] { return transfer(sockets, &message); });
}

bool use_sendmsg(char* buffer) {
  return transfer_messages(buffer, [](const int* sockets, mmsghdr* message) {
    return sendmsg(sockets[0], &message->msg_hdr, 0) > 0 && recv(sockets[1], nullptr, 0, 0) == 0;
  });
}

bool use_recvmmsg(char* buffer) {
  static char block[kBlockBytes];
  return transfer_messages(buffer, [](const int* sockets, mmsghdr* message) {
    return send(sockets[0], block, kBlockBytes, 0) > 0 &&
           recvmmsg(sockets[1], message, 1, 0, nullptr) == 1;
  });
}

bool use_vmsplice(char* buffer) {
  int ends[2];
  const int null = open("/dev/null", O_WRONLY);
  const iovec vector{buffer, kBlockBytes};
  return pipe(ends) == 0 && repeat([&] {
           return vmsplice(ends[1], &vector, 1, 0) > 0 &&
                  splice(ends[0], nullptr, null, nullptr, kBlockBytes, 0) > 0;
         });
}

// The reader is not a fork of this process, and so does not share its objects.
bool use_other_process(char* buffer) {
  const std::string address = std::to_string(reinterpret_cast<uintptr_t>(buffer));
  if (fork() == 0) _exit(execl("/proc/self/exe", "app", "--read-parent", address.c_str(), nullptr));
  int status = 0;
  return wait(&status) > 0 && status == 0;
}

bool read_parent(uintptr_t address) {
  static char block[kBlockBytes];
  const iovec local{block, kBlockBytes}, remote{reinterpret_cast<void*>(address), kBlockBytes};
  return repeat([&] { return process_vm_readv(getppid(), &local, 1, &remote, 1, 0) > 0; });
}

bool use_direct_io(char* buffer) {
  const int file = create_direct_file();
  return repeat([=] { return is_whole_block(pwrite(file, buffer, kBlockBytes, 0)); });
}

bool use_aio(char* buffer) {
  aio_context_t context = 0;
  const iovec vector{buffer, kBlockBytes};
  iocb request{.aio_lio_opcode = IOCB_CMD_PWRITEV,
               .aio_fildes = static_cast<uint32_t>(create_memory_file()),
               .aio_buf = reinterpret_cast<uintptr_t>(&vector),
               .aio_nbytes = 1};
  iocb* requests[] = {&request};
  io_event event{};
  return syscall(SYS_io_setup, 1, &context) == 0 && repeat([&] {
           return syscall(SYS_io_submit, context, 1, requests) == 1 &&
                  syscall(SYS_io_getevents, context, 1, 1, &event, nullptr) == 1 &&
                  is_whole_block(event.res);
         });
}

// No access is needed: any other process could map the same pages.
bool use_shared_mapping(char* buffer) {
  return mmap(buffer + kBlockBytes, kBlockBytes, PROT_READ | PROT_WRITE,
              MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

// An io_uring with one request at a time. It stays open until the process exits.
class Ring {
 public:
  explicit Ring(uint32_t flags = 0)
      : parameters_{.flags = flags, .sq_thread_idle = 1},
        fd_(static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters_))) {}

  bool register_buffer(char* buffer) const {
    const iovec vector{buffer, kBlockBytes};
    return syscall(SYS_io_uring_register, fd_, IORING_REGISTER_BUFFERS, &vector, 1) == 0;
  }

  // Returns the request's result.
  int run_request(const io_uring_sqe& request) {
    if (fd_ < 0) return -1;
    *static_cast<io_uring_sqe*>(entries_) = request;
    std::atomic_ref(get_field<uint32_t>(parameters_.sq_off.tail)).fetch_add(1);
    syscall(SYS_io_uring_enter, fd_, 1, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_SQ_WAKEUP, 0, 0);
    const uint32_t head =
        std::atomic_ref(get_field<uint32_t>(parameters_.cq_off.head)).fetch_add(1);
    return (&get_field<io_uring_cqe>(parameters_.cq_off.cqes))[head % parameters_.cq_entries].res;
  }

  bool write_repeatedly(uint8_t opcode, uint8_t flags, const void* address, uint32_t length) {
    const io_uring_sqe request{.opcode = opcode,
                               .flags = flags,
                               .fd = create_memory_file(),
                               .addr = reinterpret_cast<uintptr_t>(address),
                               .len = length};
    return repeat([&] { return is_whole_block(run_request(request)); });
  }

 private:
  void* map_region(off_t offset) const {
    return mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd_, offset);
  }
  template <typename Field>
  Field& get_field(uint32_t offset) {
    return *reinterpret_cast<Field*>(static_cast<char*>(queues_) + offset);
  }

  io_uring_params parameters_;
  int fd_;
  void* queues_ = map_region(IORING_OFF_SQ_RING);
  void* entries_ = map_region(IORING_OFF_SQES);
};

bool use_ring(char* buffer) {
  const iovec vector{buffer, kBlockBytes};
  return Ring().write_repeatedly(IORING_OP_WRITEV, 0, &vector, 1);
}

bool use_ring_worker(char* buffer) {
  return Ring().write_repeatedly(IORING_OP_WRITE, IOSQE_ASYNC, buffer, kBlockBytes);
}

bool use_polled_ring(char* buffer) {
  return Ring(IORING_SETUP_SQPOLL).write_repeatedly(IORING_OP_WRITE, 0, buffer, kBlockBytes);
}

bool use_registered_buffer(char* buffer) {
  Ring ring;
  return ring.register_buffer(buffer) &&
         ring.write_repeatedly(IORING_OP_WRITE_FIXED, 0, buffer, kBlockBytes);
}

bool use_provided_buffer(char* buffer) {
  Ring ring;
  return ring.run_request({.opcode = IORING_OP_PROVIDE_BUFFERS,
                           .fd = 1,
                           .addr = reinterpret_cast<uintptr_t>(buffer),
                           .len = kBlockBytes}) == 0 &&
         repeat([&] { return ring.run_request({}) == 0; });
}

#define FOR_EACH_KIND(visit)                                                                       \
  visit(no_rule) visit(unsupported) visit(unknown_index) visit(unknown_pointer) visit(masked_load) \
      visit(gather) visit(pointers_in_memory) visit(pointers_in_register) visit(scatter)           \
          visit(generated_code) visit(embedded_address) visit(getrandom) visit(writev)             \
              visit(sendmsg) visit(recvmmsg) visit(vmsplice) visit(other_process) visit(direct_io) \
                  visit(aio) visit(shared_mapping) visit(ring) visit(ring_worker)                  \
                      visit(polled_ring) visit(registered_buffer) visit(provided_buffer)

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function.
#define DEFINE_ALLOCATION(name)                                           \
  [[gnu::noinline]] char* buffer_##name() {                               \
    char* buffer = new (std::align_val_t{kPageBytes}) char[kBufferBytes]; \
    sink = __COUNTER__;                                                   \
    return buffer;                                                        \
  }
// NOLINTEND(bugprone-macro-parentheses)
FOR_EACH_KIND(DEFINE_ALLOCATION)

[[gnu::noinline]] void buffer_idle() { idle = new char[kIdleBytes]; }

}  // namespace

int main(int count, char** arguments) {
  if (std::strcmp(arguments[1], "--read-parent") == 0)
    return read_parent(std::stoull(arguments[2])) ? 0 : 1;
  buffer_idle();
  for (int index = 1; index < count; ++index) {
#define USE_IF_NAMED(name)                                                      \
  if (std::strcmp(arguments[index], #name) == 0 && use_##name(buffer_##name())) \
    std::puts("used " #name);
    FOR_EACH_KIND(USE_IF_NAMED)
  }
  sleep(1);  // Every buffer lives for the second that the tests take as the cold lifetime.
}
