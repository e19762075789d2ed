#include "server/router_view.h"

#include <cmath>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "io/http_client.h"

namespace wattle {
namespace {

constexpr std::string_view kRouterPrefix = "wattle_router_";

struct RouterSamples {
  std::map<std::string, double> sums;  // over all labels
  std::map<std::string, std::map<double, double>> buckets;
};

RouterSamples read_router_samples(std::string_view text) {
  RouterSamples samples;
  for (std::string_view line : words(text, "\n")) {
    if (!line.starts_with(kRouterPrefix)) continue;
    line.remove_prefix(kRouterPrefix.size());
    const auto number_at = [&](std::size_t at) {
      return std::strtod(std::string(line.substr(at)).c_str(), nullptr);
    };
    const std::string name(line.substr(0, line.find_first_of("{ ")));
    const double value = number_at(line.rfind(' ') + 1);
    samples.sums[name] += value;
    if (const auto bound = line.find("le=\"");
        name.ends_with("_bucket") && bound != std::string_view::npos)
      samples.buckets[name][number_at(bound + 4)] = value;
  }
  return samples;
}

// Between two bounds, times are taken to be spread evenly, as Prometheus takes them.
Value bucket_percentile(const std::map<double, double>& buckets, double share) {
  const double rank = buckets.empty() ? 0 : share * buckets.rbegin()->second;
  double low = 0;
  double below = 0;
  for (const auto& [high, count] : buckets) {
    if (rank > 0 && count >= rank)
      return std::isinf(high) ? low : low + (high - low) * (rank - below) / (count - below);
    low = high;
    below = count;
  }
  return {};
}

}  // namespace

Value router_view(const std::string& url) {
  if (url.empty()) return Value::map({{"configured", false}});
  const HttpReply reply =
      HttpClient({.url = url}).fetch({.path = "/metrics", .timeout = std::chrono::seconds(3)});
  RouterSamples samples = read_router_samples(reply.body);
  if (!reply.ok() || samples.sums.empty())
    throw ServiceError("no router's metrics came from " + url + "; check --router");
  const auto times = [&](const std::string& name) {
    const auto& buckets = samples.buckets[name + "_seconds_bucket"];
    return Value::map({{"p50", bucket_percentile(buckets, 0.5)},
                       {"p95", bucket_percentile(buckets, 0.95)},
                       {"p99", bucket_percentile(buckets, 0.99)}});
  };
  return Value::map(
      {{"configured", true},
       {"workers_up", samples.sums["worker_up"]},
       {"open_requests", samples.sums["open_requests"]},
       {"requests", samples.sums["decisions_total"]},
       {"hit_rate",
        samples.sums["prompt_tokens_total"] > 0 ? Value(samples.sums["hit_rate"]) : Value()},
       {"first_token_s", times("first_token")},
       {"request_s", times("request")}});
}

}  // namespace wattle
