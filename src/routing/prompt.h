#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace wattle {

// Stands for a block of a prompt and for everything before it.
using BlockKey = std::uint64_t;
using Token = std::uint32_t;

// What the router keeps of a prompt: its length and the keys of its whole blocks, never its words.
struct Prompt {
  static constexpr int kFineBlockTokens = 16;

  std::vector<BlockKey> keys;
  int tokens = 0;
  int block_tokens = kFineBlockTokens;
  int fine_blocks = 0;  // so many blocks at the start have kFineBlockTokens instead

  // The tokens in its first `blocks` blocks.
  [[nodiscard]] int tokens_in(int blocks) const {
    const int fine = std::min(blocks, fine_blocks);
    return std::min(tokens, fine * kFineBlockTokens + (blocks - fine) * block_tokens);
  }
};

// Where a chain of keys starts, so that models and adapters share none.
BlockKey root_key(std::string_view model, std::string_view adapter = {});
// Folds in a cache salt, or whatever else sets the next block apart. Empty text changes nothing.
BlockKey salted(BlockKey key, std::string_view salt);
BlockKey next_key(BlockKey parent, std::span<const Token> block);

Prompt prompt_of_tokens(BlockKey root, std::span<const Token> tokens, int block_tokens);
// Takes four bytes for a token. Blocks are small at first, so that short prompts match too.
Prompt prompt_of_text(BlockKey root, std::string_view text);

}  // namespace wattle
