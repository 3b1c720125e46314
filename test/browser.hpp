// Drives a headless Chromium as a user would, through its DevTools protocol on a pair of pipes.
#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include <boost/property_tree/json_parser.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/file.hpp"
#include "io/text.hpp"

namespace stanc {

/// Every step waits until the page has drawn. A failure throws std::runtime_error.
class Browser {
  using Reply = boost::property_tree::ptree;

 public:
  static bool is_installed() { return std::system("command -v chromium >/dev/null") == 0; }

  /// Its profile and downloads go into `folder`, which it creates.
  explicit Browser(const std::filesystem::path& folder) : downloads_(folder / "downloads") {
    std::filesystem::create_directories(downloads_);
    start(folder);
    call("Browser.setDownloadBehavior",
         fmt::format(R"("behavior":"allow","downloadPath":{})", json_text(downloads_.string())));
    const std::string tab = text_at(call("Target.createTarget", R"("url":"about:blank")"), "result.targetId");
    session_ = text_at(call("Target.attachToTarget", fmt::format(R"("targetId":"{}","flatten":true)", tab)),
                       "result.sessionId");
    call("Emulation.setFocusEmulationEnabled", R"("enabled":true)");
    set_width(1200);
  }
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  /// Chromium ends when its pipe closes.
  ~Browser() {
    close(commands_);
    close(replies_);
    waitpid(process_, nullptr, 0);
  }

  void open(const std::string& path) {
    evaluate("delete document.body.dataset.state");
    call("Page.navigate", fmt::format(R"("url":{})", json_text("file://" + path)));
    settle();
  }

  /// The value of a JavaScript expression, as text.
  std::string evaluate(const std::string& expression) {
    const Reply reply =
        call("Runtime.evaluate",
             fmt::format(R"("awaitPromise":true,"expression":{})",
                         json_text(fmt::format("(async () => String(await ({})))()", expression))));
    if (reply.get_child_optional("result.exceptionDetails"))
      throw std::runtime_error(expression + ": " + text_at(reply, "result.result.description"));
    return text_at(reply, "result.result.value");
  }
  /// A property of the first element that matches, such as "innerText" or "dataset.name".
  std::string get(const std::string& selector, const std::string& property = "innerText") {
    return evaluate(fmt::format("document.querySelector({}).{}", json_text(selector), property));
  }
  int count(const std::string& selector) {
    return std::stoi(evaluate(fmt::format("document.querySelectorAll({}).length", json_text(selector))));
  }

  /// With the mouse, in the middle of the element.
  void click(const std::string& selector) {
    get(selector, "scrollIntoView({block: 'center'})");
    const std::string place = evaluate(fmt::format(
        R"((box => `"x":${{box.x + box.width / 2}},"y":${{box.y + box.height / 2}}`)(document.querySelector({}).getBoundingClientRect()))",
        json_text(selector)));
    for (const char* type : {"mousePressed", "mouseReleased"})
      call("Input.dispatchMouseEvent",
           fmt::format(R"("type":"{}","button":"left","clickCount":1,{})", type, place));
    settle();
  }
  /// In place of what the box holds.
  void type(const std::string& selector, const std::string& text) {
    get(selector, "focus()");
    get(selector, "select()");
    call("Input.insertText", fmt::format(R"("text":{})", json_text(text)));
    settle();
  }
  void resize(int width) {
    set_width(width);
    settle();
  }
  /// Clicks, and returns what then arrives under that name.
  std::string download(const std::string& selector, const std::string& name) {
    click(selector);
    const std::filesystem::path path = downloads_ / name;
    wait_for(name, [&] { return std::filesystem::exists(path) && !std::filesystem::is_empty(path); });
    std::string content = read_file(path);
    std::filesystem::remove(path);
    return content;
  }

 private:
  static constexpr std::chrono::milliseconds kPatience = std::chrono::minutes(2);

  void start(const std::filesystem::path& folder) {
    std::array<int, 2> commands{};
    std::array<int, 2> replies{};
    if (pipe2(commands.data(), O_CLOEXEC) != 0 || pipe2(replies.data(), O_CLOEXEC) != 0)
      throw std::runtime_error("no pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, commands[0], 3);
    posix_spawn_file_actions_adddup2(&actions, replies[1], 4);
    // Chromium will not start as root with its sandbox.
    std::string script = fmt::format(
        "exec chromium --headless {0} --disable-gpu --disable-quic --no-first-run "
        "--disable-background-networking "
        "--disable-component-update --disable-sync --remote-debugging-pipe --user-data-dir='{1}/profile' "
        ">'{1}/log' 2>&1",
        geteuid() == 0 ? "--no-sandbox" : "", folder.string());
    std::string shell = "sh";
    std::string option = "-c";
    const std::array<char*, 4> arguments = {shell.data(), option.data(), script.data(), nullptr};
    const int failure = posix_spawnp(&process_, "sh", &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(commands[0]);
    close(replies[1]);
    commands_ = commands[1];
    replies_ = replies[0];
    if (failure != 0) throw std::runtime_error("cannot start Chromium");
  }

  static std::string text_at(const Reply& reply, const char* path) { return reply.get<std::string>(path); }

  /// Each message ends with a zero byte.
  std::string receive() {
    while (received_.find('\0') == std::string::npos) {
      std::array<char, 65536> buffer;
      pollfd readable{replies_, POLLIN, 0};
      const ssize_t size =
          poll(&readable, 1, kPatience.count()) > 0 ? read(replies_, buffer.data(), buffer.size()) : 0;
      if (size <= 0) throw std::runtime_error("Chromium does not answer");
      received_.append(buffer.data(), size);
    }
    std::string message = received_.substr(0, received_.find('\0'));
    received_.erase(0, message.size() + 1);
    return message;
  }

  Reply call(const std::string& method, const std::string& parameters) {
    const std::string message =
        fmt::format(R"({{"id":{},"method":"{}","params":{{{}}}{}}})", ++last_id_, method, parameters,
                    session_.empty() ? "" : fmt::format(R"(,"sessionId":"{}")", session_));
    if (write(commands_, message.c_str(), message.size() + 1) <= 0)
      throw std::runtime_error("Chromium has ended");
    while (true) {
      Reply reply;
      std::istringstream text(receive());
      boost::property_tree::read_json(text, reply);
      if (reply.get("id", 0) != last_id_) continue;
      if (reply.count("error") > 0) throw std::runtime_error(method + ": " + text_at(reply, "error.message"));
      return reply;
    }
  }

  void set_width(int width) {
    call("Emulation.setDeviceMetricsOverride",
         fmt::format(R"("width":{},"height":800,"deviceScaleFactor":1,"mobile":false)", width));
  }

  static void wait_for(const std::string& what, const auto& is_there) {
    const auto end = std::chrono::steady_clock::now() + kPatience;
    while (!is_there()) {
      if (std::chrono::steady_clock::now() > end) throw std::runtime_error("waited in vain for " + what);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  /// A change of size is noticed only in the next frame.
  void settle() {
    const std::string state = "document.body?.dataset.state";
    wait_for("the page", [&] { return evaluate(state) != "undefined"; });
    wait_for("the drawing", [&] {
      return evaluate(fmt::format(
                 "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done({}))))",
                 state)) != "drawing";
    });
    if (evaluate(state) != "drawn") throw std::runtime_error(get("#findings"));
  }

  std::filesystem::path downloads_;
  pid_t process_ = 0;
  int commands_ = -1, replies_ = -1;
  std::string session_, received_;
  int last_id_ = 0;
};

}  // namespace stanc
