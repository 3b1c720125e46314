#include "native/executable_code.hpp"

#include <algorithm>
#include <vector>

#include <sys/mman.h>

namespace stanc::native {
namespace {

class MappedCode final : public Code {
 public:
  explicit MappedCode(std::size_t size)
      : size_(size),
        start_(static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0))) {}
  MappedCode(const MappedCode&) = delete;
  MappedCode& operator=(const MappedCode&) = delete;
  ~MappedCode() override {
    if (start_ != MAP_FAILED) munmap(start_, size_);
  }

  bool load(asmjit::CodeHolder& code) {
    if (start_ == MAP_FAILED ||
        code.relocateToBase(reinterpret_cast<std::uintptr_t>(start_)) != asmjit::kErrorOk ||
        code.copyFlattenedData(start_, size_) != asmjit::kErrorOk) {
      return false;
    }
    for (std::uint32_t label = 0; label < code.labelCount(); ++label)
      label_offsets_.push_back(static_cast<std::uint32_t>(code.labelOffset(label)));
    __builtin___clear_cache(start_, start_ + size_);
    return mprotect(start_, size_, PROT_READ | PROT_EXEC) == 0;
  }

  const void* address_of(Label function) const override { return start_ + label_offsets_[function.id]; }

 private:
  std::size_t size_;
  char* start_;
  std::vector<std::uint32_t> label_offsets_;
};

}  // namespace

std::shared_ptr<const Code> make_executable(asmjit::CodeHolder& code) {
  if (code.flatten() != asmjit::kErrorOk || code.resolveUnresolvedLinks() != asmjit::kErrorOk ||
      code.hasUnresolvedLinks()) {
    return nullptr;
  }
  const auto mapped = std::make_shared<MappedCode>(std::max<std::size_t>(code.codeSize(), 1));
  return mapped->load(code) ? mapped : nullptr;
}

}  // namespace stanc::native
