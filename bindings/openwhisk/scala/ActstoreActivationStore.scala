// OpenWhisk's entities can be constructed only inside org.apache.openwhisk.core.
package org.apache.openwhisk.core.database.actstore

import java.time.Instant
import java.util.concurrent.{CompletableFuture, CompletionException}

import _root_.actstore.openwhisk.{Refusal, WhiskStore}
import org.apache.openwhisk.common.{Logging, TransactionId}
import org.apache.openwhisk.core.database._
import org.apache.openwhisk.core.entity._
import org.apache.openwhisk.http.Messages
import spray.json._

import scala.concurrent.{ExecutionContext, Future, Promise}
import scala.util.{Failure, Success, Try}

/** Translates between OpenWhisk's types and those of WhiskStore, which does the work. */
class ActstoreActivationStore(records: WhiskStore, override val logging: Logging)(implicit ec: ExecutionContext)
    extends ActivationStore {

  private type Listing = Either[List[JsObject], List[WhiskActivation]]

  override def store(activation: WhiskActivation, context: UserContext)(implicit
    transid: TransactionId,
    notifier: Option[CacheChangeNotification]
  ): Future[DocInfo] = {
    // The continuation lives as long as the backlog holds the text. It must not keep the activation too.
    val key = activation.docid
    toScala(records.store(key.asString, activation.toDocumentRecord.compactPrint)).map(_ => DocInfo(key))
  }

  /** Here and in delete, the "id" is the whole key: namespace/id. */
  override def get(activationId: ActivationId, context: UserContext)(implicit
    transid: TransactionId
  ): Future[WhiskActivation] =
    toScala(records.get(activationId.asString)).map(read(_).getOrElse(throw unreadable))

  override def delete(activationId: ActivationId, context: UserContext)(implicit
    transid: TransactionId,
    notifier: Option[CacheChangeNotification]
  ): Future[Boolean] =
    toScala(records.delete(activationId.asString)).map(_ => true)

  override def countActivationsInNamespace(
    namespace: EntityPath,
    name: Option[EntityPath],
    skip: Int,
    since: Option[Instant],
    upto: Option[Instant],
    context: UserContext
  )(implicit transid: TransactionId): Future[JsObject] =
    toScala(records.count(filter(namespace, name, skip, since, upto)))
      .map(count => JsObject(WhiskActivation.collectionName -> JsNumber(count.longValue)))

  override def listActivationsMatchingName(
    namespace: EntityPath,
    name: EntityPath,
    skip: Int,
    limit: Int,
    includeDocs: Boolean,
    since: Option[Instant],
    upto: Option[Instant],
    context: UserContext
  )(implicit transid: TransactionId): Future[Listing] =
    list(filter(namespace, Some(name), skip, since, upto), limit, includeDocs)

  override def listActivationsInNamespace(
    namespace: EntityPath,
    skip: Int,
    limit: Int,
    includeDocs: Boolean,
    since: Option[Instant],
    upto: Option[Instant],
    context: UserContext
  )(implicit transid: TransactionId): Future[Listing] =
    list(filter(namespace, None, skip, since, upto), limit, includeDocs)

  private def filter(
    namespace: EntityPath,
    name: Option[EntityPath],
    skip: Int,
    since: Option[Instant],
    upto: Option[Instant]
  ) = new WhiskStore.Filter(namespace.asString, name.map(_.asString).orNull, skip, since.orNull, upto.orNull)

  /** Like OpenWhisk's own stores, leaves out a record that OpenWhisk cannot read. */
  private def list(filter: WhiskStore.Filter, limit: Int, includeDocs: Boolean)(implicit
    transid: TransactionId
  ): Future[Listing] =
    if (includeDocs) {
      toScala(records.listRecords(filter, limit))
        .map(texts => Right(texts.toArray(Array.empty[String]).toList.flatMap(read(_))))
    } else {
      toScala(records.listSummaries(filter, limit))
        .map(text => Left(text.parseJson.asInstanceOf[JsArray].elements.map(_.asJsObject).toList))
    }

  private def read(text: String)(implicit transid: TransactionId): Option[WhiskActivation] =
    Try(WhiskActivation.serdes.read(text.parseJson)) match {
      case Success(activation) => Some(activation)
      case Failure(cause)      =>
        // The message of a parser's exception would quote the tenant's data.
        logging.warn(this, s"a stored activation is unreadable: ${cause.getClass.getName}")
        None
    }

  private def unreadable = DocumentUnreadable(Messages.corruptedEntity)

  private def toScala[T](future: CompletableFuture[T]): Future[T] = {
    val promise = Promise[T]()
    future.whenComplete { (value: T, failure: Throwable) =>
      promise.complete(if (failure == null) Success(value) else Failure(translated(failure)))
    }
    promise.future
  }

  /** Other failures stay as they are. The controller would show an ArtifactStoreException's message to the caller. */
  private def translated(failure: Throwable): Throwable = failure match {
    case wrapper: CompletionException => translated(wrapper.getCause)
    case refusal: Refusal =>
      refusal.kind match {
        case Refusal.Kind.NO_DOCUMENT            => NoDocumentException(refusal.getMessage)
        case Refusal.Kind.DOCUMENT_CONFLICT      => DocumentConflictException(refusal.getMessage)
        case Refusal.Kind.DOCUMENT_TYPE_MISMATCH => DocumentTypeMismatchException(refusal.getMessage)
        case Refusal.Kind.DOCUMENT_UNREADABLE    => unreadable
      }
    case other => other
  }
}
