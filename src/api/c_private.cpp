#include "api/boundary.h"
#include "api/private.h"
#include "compile/code_cache.h"
#include "compile/fingerprint.h"
#include "support/interrupts.h"
#include "tune/schedule_source.h"

void plait_private_catch_interrupts() { plait::catch_interrupts(); }

int plait_private_module_text(const plait_module* module, void (*take)(void*, const char*, size_t), void* user,
                              plait_diagnostic** diagnostic) {
  return plait::at_boundary(diagnostic, [&] {
    const std::string text = plait::flattened(module->module, true);
    take(user, text.data(), text.size());
  });
}

int plait_private_cache_find(const char* key, void (*take)(void*, const char*, size_t), void* user,
                             plait_diagnostic** diagnostic) {
  return plait::at_boundary(diagnostic, [&] {
    if (const auto bytes = plait::CodeCache::of_user().find(plait::module_key(key, {})))
      take(user, bytes->data(), bytes->size());
  });
}

int plait_private_cache_store(const char* key, const char* label, const char* bytes, size_t size,
                              plait_diagnostic** diagnostic) {
  return plait::at_boundary(
      diagnostic, [&] { plait::CodeCache::of_user().store(plait::module_key(key, {}), label, {bytes, size}); });
}

uint64_t plait_private_float_bits(const plait_parameter* type, double value) {
  using plait::Scalar;
  const plait::DefaultFloatMode mode;
  const Scalar half = type->type_code == PLAIT_BFLOAT ? Scalar::BF16 : Scalar::F16;
  return encode_float(type->type_bits == 64 ? Scalar::F64 : type->type_bits == 32 ? Scalar::F32 : half, value);
}
