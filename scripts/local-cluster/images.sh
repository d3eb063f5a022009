# shellcheck shell=bash
# Imports images. Sourced by main.sh.

cmd_load_image() {
  (($#)) || usage
  require_running
  local archive
  for archive; do
    [[ -f $archive ]] || die "no such file: $archive"
    # ctr mounts snapshots by their path on the node, so it has to run there.
    nsenter --target "$(node_pid)" --mount --net \
      ctr --address "$CRI_SOCKET" --namespace k8s.io images import - <"$archive" >/dev/null
  done
}

cmd_pack_image() {
  (($# >= 2)) || usage
  require_running
  local name=$1 rootfs=$2 work layer arg
  shift 2
  [[ -d $rootfs ]] || die "no such directory: $rootfs"
  [[ ${name##*/} == *:* ]] || die "the image name needs a tag: $name"
  work=$(mktemp -d -p "$STATE")
  tar -C "$rootfs" --sort=name --numeric-owner -cf "$work/layer.tar" .
  layer=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)
  for arg; do jq -n --arg arg "$arg" '$arg'; done | jq -s --arg layer "sha256:$layer" '{
    architecture: "amd64", os: "linux",
    config: {Entrypoint: ., Env: ["PATH=/usr/local/bin:/usr/bin:/bin"]},
    rootfs: {type: "layers", diff_ids: [$layer]}}' >"$work/config.json"
  jq -n --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' \
    >"$work/manifest.json"
  tar -C "$work" -cf "$work/image.tar" manifest.json config.json layer.tar
  cmd_load_image "$work/image.tar"
  rm -rf "$work"
}

# The sandbox image (catatonit has a pause mode), CoreDNS, and busybox for tests.
load_base_images() {
  local dir=$STATE/rootfs applet
  mkdir -p "$dir"/{pause,coredns,busybox/{bin,tmp}}
  cp "$TOOLS/bin/catatonit" "$dir/pause/pause"
  cp "$TOOLS/bin/coredns" "$dir/coredns/"
  cp "$TOOLS/bin/busybox" "$dir/busybox/bin/"
  for applet in $(busybox --list); do
    [[ $applet == busybox ]] || ln -s busybox "$dir/busybox/bin/$applet"
  done
  chmod -R a+rX "$dir"
  chmod 1777 "$dir/busybox/tmp"
  cmd_pack_image localhost/pause:local "$dir/pause" /pause -P
  cmd_pack_image localhost/coredns:local "$dir/coredns" /coredns
  cmd_pack_image localhost/busybox:local "$dir/busybox"
  rm -rf "$dir"
}
