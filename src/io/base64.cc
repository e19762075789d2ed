#include "io/base64.h"

#include <openssl/evp.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/ids.h"

namespace wattle {

std::string decode_base64(std::string_view text) {
  const std::vector<unsigned char> encoded(text.begin(), text.end());
  std::vector<unsigned char> bytes(encoded.size() + 1);
  const int size = EVP_DecodeBlock(bytes.data(), encoded.data(), count_of(encoded));
  if (size < 0) throw InputError("it is not base64", "copy it again, whole and on one line");
  // The library counts padding as bytes.
  return {bytes.begin(),
          bytes.begin() + std::max<std::ptrdiff_t>(size - std::ranges::count(text, '='), 0)};
}

std::string encode_base64(std::string_view bytes) {
  const std::vector<unsigned char> plain(bytes.begin(), bytes.end());
  std::vector<unsigned char> text(plain.size() / 3 * 4 + 5);
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), plain.data(), count_of(plain))};
}

}  // namespace wattle
