import "shellvet/card";
import "./style.css";

import { init } from "shellvet";
import { createApp, type Component } from "vue";

import App from "./App.vue";

await init();
createApp(App as Component).mount("#app");
