from pathlib import Path

import mlflow
import shop
from openai import OpenAI

mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.openai.autolog()


@mlflow.trace(name="shop", span_type="AGENT")
def ask(question):
    return shop.answer(question, OpenAI().chat.completions.create, mlflow.trace(shop.track, span_type="TOOL"))


ask(shop.QUESTION)
mlflow.flush_trace_async_logging()
trace_id = mlflow.get_last_active_trace_id()
mlflow.log_feedback(trace_id=trace_id, name="correct", value=True)
Path("out/mlflow.json").write_text(mlflow.get_trace(trace_id).to_json())
mlflow.search_traces()[["trace_id", "trace"]].to_json("out/mlflow-table.json", orient="records")
