#include "registry/registry.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace stanc {
namespace {

struct Definition {
  SignatureSource signatures;
  Implementation implementation;
  Real (*on_scalars)(Reals);
};

struct Entry {
  std::list<Definition> definitions;
  Implementation higher_order;
  std::once_flag expanded;
  std::vector<Overload> overloads;
};

bool is_lone_scalar(const Type& type) { return type.array_rank == 0 && type.kind <= Kind::Real; }

void expand(Entry& entry) {
  for (const Definition& definition : entry.definitions) {
    for (Signature& signature : definition.signatures()) {
      const bool on_scalars =
          is_lone_scalar(signature.result) && std::ranges::all_of(signature.arguments, is_lone_scalar);
      entry.overloads.push_back(
          {std::move(signature), &definition.implementation, on_scalars ? definition.on_scalars : nullptr});
    }
  }
}

}  // namespace

std::string to_string(const Signature& signature) {
  std::string arguments;
  for (const Type& type : signature.arguments) arguments += (arguments.empty() ? "" : ", ") + to_string(type);
  return "(" + arguments + ") => " + to_string(signature.result);
}

struct Registry::Table {
  std::unordered_map<std::string, Entry> entries{1024};

  Entry* find(std::string_view name) {
    const auto found = entries.find(std::string(name));
    return found == entries.end() ? nullptr : &found->second;
  }
};

Registry::Registry() : table_(std::make_unique<Table>()) {}
Registry::~Registry() = default;

void Registry::add(std::string name, std::string_view pattern, Implementation implementation,
                   Real (*on_scalars)(Reals)) {
  const SignatureSource signatures = [pattern] { return expand_signatures(pattern); };
  add(std::move(name), signatures, std::move(implementation), on_scalars);
}

void Registry::add(std::string name, SignatureSource signatures, Implementation implementation,
                   Real (*on_scalars)(Reals)) {
  table_->entries[std::move(name)].definitions.push_back(
      {std::move(signatures), std::move(implementation), on_scalars});
}

void Registry::add_higher_order(std::string name, Implementation implementation) {
  table_->entries[std::move(name)].higher_order = std::move(implementation);
}

std::span<const Overload> Registry::overloads(std::string_view name) const {
  Entry* entry = table_->find(name);
  if (entry == nullptr) return {};
  std::call_once(entry->expanded, expand, *entry);
  return entry->overloads;
}

const Implementation* Registry::higher_order(std::string_view name) const {
  const Entry* entry = table_->find(name);
  return entry != nullptr && entry->higher_order ? &entry->higher_order : nullptr;
}

bool Registry::contains(std::string_view name) const { return table_->find(name) != nullptr; }

std::vector<std::string> Registry::names() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : table_->entries) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

}  // namespace stanc
