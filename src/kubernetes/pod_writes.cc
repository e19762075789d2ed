#include "kubernetes/pod_writes.h"

#include <fmt/core.h>

namespace wattle {
namespace {

std::string path_of(const KubePod& pod, std::string_view subresource) {
  return fmt::format("/api/v1/namespaces/{}/pods/{}/{}", url_escape(pod.space),
                     url_escape(pod.name), subresource);
}

}  // namespace

HttpRequest bind_request(const KubePod& pod, const std::string& node) {
  return {
      .method = "POST",
      .path = path_of(pod, "binding"),
      .body = to_json(Value::map({{"apiVersion", "v1"},
                                  {"kind", "Binding"},
                                  {"metadata", Value::map({{"name", pod.name}, {"uid", pod.uid}})},
                                  {"target", Value::map({{"kind", "Node"}, {"name", node}})}}))};
}

HttpRequest eviction_request(const KubePod& pod) {
  const Value options = Value::map({{"preconditions", Value::map({{"uid", pod.uid}})}});
  return {.method = "POST",
          .path = path_of(pod, "eviction"),
          .body = to_json(
              Value::map({{"apiVersion", "policy/v1"},
                          {"kind", "Eviction"},
                          {"metadata", Value::map({{"name", pod.name}, {"namespace", pod.space}})},
                          {"deleteOptions", options}}))};
}

HttpRequest waiting_request(const KubePod& pod, const std::string& code,
                            const std::string& reason) {
  Value conditions = Value::list();
  conditions.add(Value::map(
      {{"type", "PodScheduled"}, {"status", "False"}, {"reason", code}, {"message", reason}}));
  // The version makes the write fail if a binding has overtaken it.
  const Value metadata = Value::map({{"uid", pod.uid}, {"resourceVersion", pod.version.text}});
  return {.method = "PATCH",
          .path = path_of(pod, "status"),
          .body = to_json(Value::map(
              {{"metadata", metadata}, {"status", Value::map({{"conditions", conditions}})}})),
          .content_type = "application/strategic-merge-patch+json"};
}

}  // namespace wattle
